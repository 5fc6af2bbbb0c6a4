import COpenSSL

/// AES-256-GCM for keys that seal one message each. The nonce is therefore fixed, and no counter has to survive a
/// crash or be shared between processes. One thread at a time may use an instance.
package final class OneTimeCipher {
  package typealias Key = SIMD32<UInt8>
  package typealias Tag = SIMD16<UInt8>

  private static let nonce: [UInt8] = Array(repeating: 0, count: 12)
  /// The algorithm, which OpenSSL would otherwise look up by name for each instance.
  nonisolated(unsafe) private static let algorithm: OpaquePointer? = EVP_CIPHER_fetch(nil, "AES-256-GCM", nil)

  private let context: OpaquePointer? = EVP_CIPHER_CTX_new()

  package init() {
    require(context != nil && EVP_CipherInit_ex2(context, Self.algorithm, nil, nil, 1, nil) == 1)
  }

  deinit { EVP_CIPHER_CTX_free(context) }

  /// Encrypts `input`, and returns the authentication tag. `output` is as long as `input`, and may be the same memory.
  package func seal(_ input: UnsafeRawBufferPointer, into output: UnsafeMutableRawBufferPointer, key: Key) -> Tag {
    transform(input, into: output, key: key, encrypting: true)
    var tag = Tag()
    var count = Int32(0)
    require(EVP_CipherFinal_ex(context, output.baseAddress, &count) == 1)
    require(EVP_CIPHER_CTX_ctrl(context, EVP_CTRL_AEAD_GET_TAG, Int32(Tag.scalarCount), &tag) == 1)
    return tag
  }

  /// Decrypts in place, and returns whether the bytes are authentic. If not, they are zeroed.
  package func open(_ bytes: UnsafeMutableRawBufferPointer, key: Key, tag: Tag) -> Bool {
    transform(UnsafeRawBufferPointer(bytes), into: bytes, key: key, encrypting: false)
    var tag = tag
    var count = Int32(0)
    require(EVP_CIPHER_CTX_ctrl(context, EVP_CTRL_AEAD_SET_TAG, Int32(Tag.scalarCount), &tag) == 1)
    if EVP_CipherFinal_ex(context, bytes.baseAddress, &count) == 1 { return true }
    OPENSSL_cleanse(bytes.baseAddress, bytes.count)
    ERR_clear_error()
    return false
  }

  private func transform(
    _ input: UnsafeRawBufferPointer, into output: UnsafeMutableRawBufferPointer, key: Key, encrypting: Bool
  ) {
    precondition(input.count == output.count)
    withUnsafeBytes(of: key) {
      require(EVP_CipherInit_ex2(context, nil, $0.baseAddress, Self.nonce, encrypting ? 1 : 0, nil) == 1)
    }
    var count: Int32 = 0
    require(EVP_CipherUpdate(context, output.baseAddress, &count, input.baseAddress, Int32(input.count)) == 1)
  }

  /// Ends the process if OpenSSL has failed. No input can cause a failure, and carrying on could store plaintext.
  private func require(_ succeeded: Bool) {
    guard succeeded else { fatalError("\(CryptoError("AES-256-GCM is not available"))") }
  }
}
