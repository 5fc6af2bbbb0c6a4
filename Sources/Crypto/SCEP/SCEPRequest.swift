import COpenSSL

/// The certificate request from the envelope of a SCEP message.
///
/// Anybody may sign an envelope that they have made up or changed. If the answer showed whether its RSA padding or its
/// content's padding was right, they could decrypt other envelopes bit by bit. So all is one failure until the
/// request's own signature has been verified.
package struct SCEPRequest: Sendable {
  /// The content ciphers. One with keys of any length, such as RC2, would let a sender guess a short decrypted key.
  private static let ciphers: Set<Int32> = [
    NID_aes_128_cbc, NID_aes_192_cbc, NID_aes_256_cbc, NID_des_ede3_cbc, NID_des_cbc,
  ]

  /// A library context that has single DES, which is the only cipher of MicroMDM's client. TLS protects such a message.
  /// OpenSSL's legacy provider is loaded here alone, so that nothing else in the process gains its algorithms.
  nonisolated(unsafe) private static let libraryWithDES: OpaquePointer? = {
    let library = OSSL_LIB_CTX_new()
    for provider in ["default", "legacy"] where library != nil { OSSL_PROVIDER_load(library, provider) }
    return library
  }()

  package let csr: CertificateRequest
  /// The NID of the cipher for the reply: the request's own, but never single DES.
  let replyCipher: Int32

  package init(envelope: [UInt8], for recipient: CertifiedKey) throws(SCEPFailure) {
    defer { ERR_clear_error() }
    guard let cipher = Self.cipher(of: envelope), Self.ciphers.contains(cipher) else { throw .undecryptable }
    let plaintext = Self.decrypt(envelope, for: recipient, in: cipher == NID_des_cbc ? Self.libraryWithDES : nil)
    // What was decrypted is parsed even after wrong padding, or the time of the answer would tell the two apart.
    let parsed = Result { () throws(CertificateRequest.Fault) in try CertificateRequest(der: plaintext.bytes) }
    guard plaintext.isSuccess else { throw .undecryptable }
    csr = try parsed.mapError { $0 == .weakKey ? SCEPFailure.weakKey : .undecryptable }.get()
    replyCipher = cipher == NID_des_cbc ? NID_aes_128_cbc : cipher
  }

  /// Returns the NID of an envelope's content cipher. OpenSSL's CMS functions don't show it, and its PKCS #7 type does.
  private static func cipher(of envelope: [UInt8]) -> Int32? {
    guard let pkcs7 = DER.decode(envelope, with: { d2i_PKCS7(nil, $0, $1) })?.value else { return nil }
    defer { PKCS7_free(pkcs7) }
    guard OBJ_obj2nid(pkcs7.pointee.type) == NID_pkcs7_enveloped else { return nil }
    return OBJ_obj2nid(pkcs7.pointee.d.enveloped?.pointee.enc_data?.pointee.algorithm?.pointee.algorithm)
  }

  private static func decrypt(_ envelope: [UInt8], for recipient: CertifiedKey, in library: OpaquePointer?)
    -> (bytes: [UInt8], isSuccess: Bool)
  {
    var cms = CMS_ContentInfo_new_ex(library, nil)
    defer { CMS_ContentInfo_free(cms) }
    guard DER.decode(envelope, with: { d2i_CMS_ContentInfo(&cms, $0, $1) }) != nil else { return ([], false) }
    // Given the certificate, OpenSSL tries one recipient only, and goes on with a random key if RSA's padding is wrong.
    return DER.output { CMS_decrypt(cms, recipient.key.pointer, recipient.leaf.pointer, nil, $0, UInt32(CMS_BINARY)) }
  }
}
