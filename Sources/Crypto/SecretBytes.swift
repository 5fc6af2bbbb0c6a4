import COpenSSL

/// Memory for keys and plaintext. It never moves, so no copy is left behind, and it is zeroed before it is freed.
package final class SecretBytes {
  package let bytes: UnsafeMutableRawBufferPointer

  /// All zero.
  package init(count: Int) {
    bytes = .allocate(byteCount: count, alignment: 16)
    bytes.initializeMemory(as: UInt8.self, repeating: 0)
  }

  package convenience init(randomCount count: Int) {
    self.init(count: count)
    // No input can cause this, and carrying on would hand out zeros as a key.
    guard RAND_priv_bytes_ex(nil, bytes.baseAddress, count, 0) == 1 else {
      fatalError("\(CryptoError("no randomness is available"))")
    }
  }

  deinit {
    OPENSSL_cleanse(bytes.baseAddress, bytes.count)
    bytes.deallocate()
  }
}
