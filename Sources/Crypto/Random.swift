import COpenSSL

/// Bytes fit for secrets.
package func randomBytes(count: Int) -> [UInt8] {
  var bytes = [UInt8](repeating: 0, count: count)
  // No input can cause this, and carrying on would hand out zeros as a secret.
  guard RAND_bytes_ex(nil, &bytes, count, 0) == 1 else { fatalError("\(CryptoError("no randomness is available"))") }
  return bytes
}
