import COpenSSL
package import SallyportWire

extension CipherSuite {
  /// The IANA name, or the number in hexadecimal for a suite that OpenSSL doesn't know.
  package var name: String {
    Self.names[number] ?? "0x" + String(0x10000 + Int(number), radix: 16, uppercase: true).dropFirst()
  }

  private static let names: [UInt16: String] = {
    // OpenSSL is built without these, but old servers still choose them inside tunnels.
    var names: [UInt16: String] = [
      0x0004: "TLS_RSA_WITH_RC4_128_MD5", 0x0005: "TLS_RSA_WITH_RC4_128_SHA", 0x000A: "TLS_RSA_WITH_3DES_EDE_CBC_SHA",
      0xC007: "TLS_ECDHE_ECDSA_WITH_RC4_128_SHA", 0xC011: "TLS_ECDHE_RSA_WITH_RC4_128_SHA",
      0xC012: "TLS_ECDHE_RSA_WITH_3DES_EDE_CBC_SHA",
    ]
    guard
      let context = try? TLSContext(method: TLS_method(), versions: .tls10 ... .tls13, ciphers: "ALL:COMPLEMENTOFALL")
    else { return names }
    return withExtendedLifetime(context) {
      let list = SSL_CTX_get_ciphers(context.pointer)
      for cipher in (0..<shim_sk_SSL_CIPHER_num(list)).map({ shim_sk_SSL_CIPHER_value(list, $0) }) {
        names[SSL_CIPHER_get_protocol_id(cipher)] = SSL_CIPHER_standard_name(cipher).map { String(cString: $0) }
      }
      return names
    }
  }()
}
