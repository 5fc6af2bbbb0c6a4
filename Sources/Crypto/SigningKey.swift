import COpenSSL
import SallyportWire

/// A P-256 key that signs JSON web tokens (ES256, RFC 7518 §3.4) and authenticates the gateway's own.
package struct SigningKey: Sendable {
  private static let coordinateSize = 32

  /// The RFC 7638 thumbprint.
  package let id: String
  /// The public point's coordinates, as a JSON web key has them.
  package let x: String
  package let y: String
  package let pem: String
  private let key: PrivateKey

  package init() throws(CryptoError) {
    try self.init(pem: PrivateKey().pem())
  }

  package init(pem: String) throws(CryptoError) {
    let key = try PrivateKey(pem: Array(pem.utf8))
    func coordinate(_ name: String) throws(CryptoError) -> String {
      var number: OpaquePointer?
      guard EVP_PKEY_get_bn_param(key.pointer, name, &number) == 1 else { throw CryptoError("it is no key on a curve") }
      defer { BN_free(number) }
      return Base64.encodeForURL(Self.bytes(of: number))
    }
    self.key = key
    self.pem = pem
    x = try coordinate("qx")
    y = try coordinate("qy")
    let members = #"{"crv":"P-256","kty":"EC","x":"\#(x)","y":"\#(y)"}"#
    id = Base64.encodeForURL(Digest(of: members.utf8Span.span).bytes)
  }

  /// Signs the claims, and returns a JSON web token in the compact form.
  package func webToken(claims: [UInt8]) throws(CryptoError) -> String {
    let header = Array(#"{"alg":"ES256","typ":"JWT","kid":"\#(id)"}"#.utf8)
    let signed = Base64.encodeForURL(header) + "." + Base64.encodeForURL(claims)
    let context = EVP_MD_CTX_new()
    defer { EVP_MD_CTX_free(context) }
    var encoded = [UInt8](repeating: 0, count: Int(EVP_PKEY_get_size(key.pointer)))
    var length = encoded.count
    guard EVP_DigestSignInit(context, nil, EVP_sha256(), nil, key.pointer) == 1,
      EVP_DigestSign(context, &encoded, &length, signed, signed.utf8.count) == 1,
      let signature = encoded.withUnsafeBufferPointer({ encoded in
        var start = encoded.baseAddress
        return d2i_ECDSA_SIG(nil, &start, length)
      })
    else { throw CryptoError("cannot sign") }
    defer { ECDSA_SIG_free(signature) }
    return signed + "."
      + Base64.encodeForURL(Self.bytes(of: ECDSA_SIG_get0_r(signature)) + Self.bytes(of: ECDSA_SIG_get0_s(signature)))
  }

  /// Returns the payload with an HMAC that only the holder of this key can make or check. No verifier of web tokens
  /// would take the result for one.
  package func seal(_ payload: [UInt8]) -> String {
    let text = Base64.encodeForURL(payload)
    return text + "." + tag(of: text[...])
  }

  /// Returns the payload of text from `seal`, or nil if its HMAC is wrong.
  package func payload(ofSealed text: String) -> [UInt8]? {
    let parts = text.split(separator: ".", omittingEmptySubsequences: false)
    guard parts.count == 2, case (let given, let expected) = (String(parts[1]), tag(of: parts[0])), !expected.isEmpty,
      given.utf8.count == expected.utf8.count, CRYPTO_memcmp(given, expected, expected.utf8.count) == 0
    else { return nil }
    return Base64.decode(fromURL: parts[0])
  }

  /// Returns the HMAC-SHA256 of `text`, keyed with the private key's PEM text. Empty if OpenSSL fails.
  private func tag(of text: Substring) -> String {
    var tag = [UInt8](repeating: 0, count: Digest.byteCount)
    var length = 0
    let message = Array(text.utf8)
    EVP_Q_mac(
      nil, "HMAC", nil, "SHA256", nil, pem, pem.utf8.count, message, message.count, &tag, Digest.byteCount, &length)
    return Base64.encodeForURL(Array(tag.prefix(length)))
  }

  private static func bytes(of number: OpaquePointer?) -> [UInt8] {
    var bytes = [UInt8](repeating: 0, count: coordinateSize)
    BN_bn2binpad(number, &bytes, Int32(coordinateSize))
    return bytes
  }
}
