import COpenSSL

/// A private key of any algorithm.
package final class PrivateKey: @unchecked Sendable {
  /// The underlying `EVP_PKEY`, valid while this object lives.
  package let pointer: OpaquePointer

  init(owning pointer: OpaquePointer) {
    self.pointer = pointer
  }

  /// Makes a new key on P-256, which every TLS client takes.
  package init() throws(CryptoError) {
    guard let key = shim_EVP_EC_gen("P-256") else { throw CryptoError("cannot make a key") }
    pointer = key
  }

  /// Reads the first key in PEM text. Blocks of other kinds are skipped.
  package init(pem text: [UInt8]) throws(CryptoError) {
    var isEncrypted = false
    let key = PEM.reading(text) { PEM_read_bio_PrivateKey($0, nil, PEM.declinePassphrase, &isEncrypted) }
    ERR_clear_error()
    guard let key else {
      throw CryptoError(isEncrypted ? "the key in it is encrypted" : "it holds no private key in PEM form")
    }
    pointer = key
  }

  deinit { EVP_PKEY_free(pointer) }

  /// The digest to sign with. Nil for the Edwards curves, which bring their own.
  var signatureDigest: OpaquePointer? {
    EVP_PKEY_is_a(pointer, "ED25519") == 1 || EVP_PKEY_is_a(pointer, "ED448") == 1 ? nil : EVP_sha256()
  }

  /// Returns the key as unencrypted PKCS #8.
  package func pem() throws(CryptoError) -> String {
    try PEM.text { PEM_write_bio_PrivateKey($0, pointer, nil, nil, 0, nil, nil) }
  }
}
