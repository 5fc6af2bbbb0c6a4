import COpenSSL

/// For the WebSocket handshake, which names this digest and relies on it for no security.
package func sha1(of message: [UInt8]) -> [UInt8] {
  var digest = [UInt8](repeating: 0, count: Int(SHA_DIGEST_LENGTH))
  EVP_Digest(message, message.count, &digest, nil, EVP_sha1(), nil)
  return digest
}
