import COpenSSL

/// A certificate with its private key.
package struct Credential: Sendable {
  /// Never empty: the key's own certificate, then those of its issuers.
  package let chain: [Certificate]
  package let key: PrivateKey

  package init(chain: [Certificate], key: PrivateKey) throws(CryptoError) {
    guard let leaf = chain.first, X509_check_private_key(leaf.pointer, key.pointer) == 1 else {
      ERR_clear_error()
      throw CryptoError("the key does not belong to the first certificate")
    }
    self.chain = chain
    self.key = key
  }

  package var leaf: Certificate { chain[0] }
}
