import COpenSSL
import Glibc

/// Memory for keys and plaintext. It never moves, so no copy is left behind, and it is zeroed before it is freed.
package final class SecretBytes {
  package let bytes: UnsafeMutableRawBufferPointer

  /// Allocates `count` zero bytes.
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
    if let start = bytes.baseAddress { explicit_bzero(start, bytes.count) }
    bytes.deallocate()
  }
}

extension SecretBytes {
  /// Derives 32 bytes with scrypt (RFC 7914), which takes 128 × `n` × `r` bytes of memory: the caller bounds them.
  package convenience init(stretching password: [UInt8], salt: [UInt8], n: Int, r: Int, p: Int) throws(CryptoError) {
    self.init(count: 32)
    let status = password.withUnsafeBytes {
      EVP_PBE_scrypt(
        $0.baseAddress, $0.count, salt, salt.count, UInt64(n), UInt64(r), UInt64(p), .max, bytes.baseAddress,
        bytes.count)
    }
    guard status == 1 else { throw CryptoError("cannot derive a key from the password") }
  }

  /// Derives 32 bytes with HKDF-Expand with SHA-256 (RFC 5869). `key` must already be uniformly random.
  package convenience init(expanding key: SecretBytes, info: [UInt8]) {
    self.init(count: 32)
    // One block of output is one HMAC, which OpenSSL sets up in a fraction of the time that its HKDF takes.
    let message = info + [1]
    guard
      EVP_Q_mac(
        nil, "HMAC", nil, "SHA256", nil, key.bytes.baseAddress, key.bytes.count, message, message.count,
        bytes.baseAddress, bytes.count, nil) != nil
    else { fatalError("\(CryptoError("HMAC is not available"))") }
  }

  /// Reads the bytes as an array of keys, and returns the one at `index`.
  package func key(_ index: Int = 0) -> OneTimeCipher.Key {
    bytes.loadUnaligned(fromByteOffset: index * OneTimeCipher.Key.scalarCount, as: OneTimeCipher.Key.self)
  }
}
