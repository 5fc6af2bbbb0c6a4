import COpenSSL

/// The reason why a PKCS #12 archive can't be used.
package enum PKCS12Error: Error {
  case notAnArchive
  case wrongPassword
  /// It uses a cipher such as RC2, which OpenSSL 3 keeps in a provider that is not loaded.
  case obsoleteCipher
  /// It lacks a key, or that key's certificate.
  case incomplete
  case unreadable(CryptoError)
}

/// How a PKCS #12 archive is protected.
package enum PKCS12Encryption: Sendable {
  /// AES-256, with SHA-256.
  case modern
  /// 3DES, with SHA-1, for Apple's profiles and older key stores. OpenSSL has both in its default provider.
  case legacy
}

extension CertifiedKey {
  package static func isPKCS12(_ bytes: [UInt8]) -> Bool {
    let archive = PEM.reading(bytes) { d2i_PKCS12_bio($0, nil) }
    PKCS12_free(archive)
    ERR_clear_error()
    return archive != nil
  }

  /// Reads an archive's first key, its certificate, and the other certificates as the issuers.
  package init(pkcs12 bytes: [UInt8], password: String) throws(PKCS12Error) {
    guard let archive = PEM.reading(bytes, with: { d2i_PKCS12_bio($0, nil) }) else {
      ERR_clear_error()
      throw .notAnArchive
    }
    defer { PKCS12_free(archive) }
    var keyPointer: OpaquePointer?
    var leafPointer: OpaquePointer?
    var issuers: OpaquePointer?
    guard PKCS12_parse(archive, password, &keyPointer, &leafPointer, &issuers) == 1 else { throw .fromErrorQueue() }
    defer { shim_sk_X509_free(issuers) }
    ERR_clear_error()

    let key = keyPointer.map(PrivateKey.init(owning:))
    let leaf = leafPointer.map(Certificate.init(owning:))
    var chain: [Certificate] = []
    while let issuer = shim_sk_X509_shift(issuers) { chain.append(Certificate(owning: issuer)) }
    guard let key, let leaf, let credential = try? CertifiedKey(chain: [leaf] + chain, key: key) else {
      throw .incomplete
    }
    self = credential
  }

  /// Returns an archive of the key and its own certificate.
  ///
  /// - Parameters:
  ///   - name: What a device's key store shows.
  ///   - password: What opens the archive.
  ///   - encryption: The cipher and the digest.
  ///   - isPasswordSecret: False if the password travels with the archive, so that slowing guesses down gains nothing.
  package func pkcs12(
    named name: String, password: String, encryption: PKCS12Encryption = .modern, isPasswordSecret: Bool = true
  ) throws(CryptoError) -> [UInt8] {
    // OpenSSL's default of 2,048 rounds does little for a password that a person chose.
    let rounds: Int32 = isPasswordSecret ? 100_000 : PKCS12_DEFAULT_ITER
    let cipher = encryption == .legacy ? NID_pbe_WithSHA1And3_Key_TripleDES_CBC : NID_aes_256_cbc
    let digest = encryption == .legacy ? EVP_sha1() : EVP_sha256()
    // A count of -1 leaves the MAC out, since this call can't choose its digest.
    let archive = PKCS12_create(password, name, key.pointer, leaf.pointer, nil, cipher, cipher, rounds, -1, 0)
    defer { PKCS12_free(archive) }
    guard archive != nil, PKCS12_set_mac(archive, password, -1, nil, 0, rounds, digest) == 1 else {
      throw CryptoError("cannot make a PKCS #12 archive")
    }
    var bytes: UnsafeMutablePointer<UInt8>?
    let count = i2d_PKCS12(archive, &bytes)
    defer { shim_OPENSSL_free(bytes) }
    guard count > 0 else { throw CryptoError("cannot write a PKCS #12 archive") }
    return Array(UnsafeBufferPointer(start: bytes, count: Int(count)))
  }
}

extension PKCS12Error {
  /// Makes the error from this thread's error queue and empties the queue, whose first entry is the cause of the
  /// others.
  fileprivate static func fromErrorQueue() -> PKCS12Error {
    let cause = ERR_peek_error()
    let error = CryptoError("it can't be opened")
    if shim_ERR_is_unsupported(cause) != 0 { return .obsoleteCipher }
    let failsMAC = ERR_GET_LIB(cause) == ERR_LIB_PKCS12 && ERR_GET_REASON(cause) == PKCS12_R_MAC_VERIFY_FAILURE
    return failsMAC ? .wrongPassword : .unreadable(error)
  }
}
