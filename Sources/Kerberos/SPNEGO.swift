/// The envelope that HTTP's Negotiate scheme puts around a Kerberos token (RFC 4178 §4.2.1).
///
/// The library's own SPNEGO layer hides the KDC's error codes, and falls back to the process's default credential
/// silently when it is given one of another mechanism.
enum SPNEGO {
  private static let spnegoOID: [UInt8] = [0x06, 0x06, 0x2B, 0x06, 0x01, 0x05, 0x05, 0x02]
  private static let kerberosOID: [UInt8] = [0x06, 0x09, 0x2A, 0x86, 0x48, 0x86, 0xF7, 0x12, 0x01, 0x02, 0x02]

  /// Wraps a Kerberos token in a NegTokenInit that offers only Kerberos.
  static func negTokenInit(_ token: [UInt8]) -> [UInt8] {
    let mechanisms = element(0xA0, element(0x30, kerberosOID))
    let optimisticToken = element(0xA2, element(0x04, token))
    return element(0x60, spnegoOID + element(0xA0, element(0x30, mechanisms + optimisticToken)))
  }

  /// Returns the token that GSSAPI would make of an AP-REQ (RFC 4121 §4.1).
  static func gssToken(of request: [UInt8]) -> [UInt8] {
    element(0x60, kerberosOID + [0x01, 0x00] + request)
  }

  /// Encodes one DER element.
  private static func element(_ tag: UInt8, _ content: [UInt8]) -> [UInt8] {
    guard content.count >= 0x80 else { return [tag, UInt8(content.count)] + content }
    let length = withUnsafeBytes(of: content.count.bigEndian) { Array($0.drop { $0 == 0 }) }
    return [tag, 0x80 | UInt8(length.count)] + length + content
  }
}
