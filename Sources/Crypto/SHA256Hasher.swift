import COpenSSL
package import SallyportWire

/// SHA-256 for one thread. OpenSSL's one-shot call looks the algorithm up under a lock each time; this does so once.
package final class SHA256Hasher {
  private let algorithm: OpaquePointer? = EVP_MD_fetch(nil, "SHA256", nil)
  private let context: OpaquePointer? = EVP_MD_CTX_new()

  package init() {}

  deinit {
    EVP_MD_CTX_free(context)
    EVP_MD_free(algorithm)
  }

  package func digest(_ message: Bytes) -> Digest {
    var output = InlineArray<32, UInt8>(repeating: 0)
    var writable = output.mutableSpan
    let succeeded = writable.withUnsafeMutableBufferPointer { output in
      EVP_DigestInit_ex2(context, algorithm, nil) == 1
        && message.withUnsafeBytes { EVP_DigestUpdate(context, $0.baseAddress, $0.count) } == 1
        && EVP_DigestFinal_ex(context, output.baseAddress, nil) == 1
    }
    // No input can cause this, and carrying on would make all tokens equal.
    guard succeeded, let digest = Digest(output.span) else { fatalError("\(CryptoError("SHA-256 is unavailable"))") }
    return digest
  }
}
