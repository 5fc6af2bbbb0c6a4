import COpenSSL
package import SallyportWire

extension Digest {
  /// Computes the SHA-256 of `message`.
  package init(of message: Bytes) {
    self.init { digest in message.withUnsafeBytes { shim_SHA256($0.baseAddress, $0.count, digest) } }
  }
}

/// Returns a SHA-1 digest. It is only for the WebSocket handshake, which names this digest and relies on it for no
/// security.
package func sha1(of message: [UInt8]) -> [UInt8] {
  var digest = [UInt8](repeating: 0, count: Int(SHA_DIGEST_LENGTH))
  EVP_Digest(message, message.count, &digest, nil, EVP_sha1(), nil)
  return digest
}
