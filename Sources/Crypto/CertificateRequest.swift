import COpenSSL
package import SallyportWire

/// A PKCS #10 request, whose signature has shown that its sender holds the key.
package final class CertificateRequest: @unchecked Sendable {
  /// The strength of RSA with 2,048 bits, below which the TLS listener would refuse the certificate.
  private static let minSecurityBits: Int32 = 112

  private let pointer: OpaquePointer

  var publicKey: OpaquePointer? { X509_REQ_get0_pubkey(pointer) }
  /// The SHA-256 of the SubjectPublicKeyInfo.
  package var publicKeyDigest: Digest? { Digest(ofPublicKey: X509_REQ_get_X509_PUBKEY(pointer)) }

  package init(pem text: String) throws(CryptoError) {
    guard
      let request = PEM.reading(Array(text.utf8), with: { PEM_read_bio_X509_REQ($0, nil, PEM.declinePassphrase, nil) })
    else { throw CryptoError("it is not a certificate request in PEM form") }
    pointer = request
    guard let publicKey, X509_REQ_verify(pointer, publicKey) == 1 else {
      throw CryptoError("its signature is not its key's")
    }
    guard EVP_PKEY_get_security_bits(publicKey) >= Self.minSecurityBits else {
      throw CryptoError("its key is too weak; use P-256, or RSA with at least 2048 bits")
    }
  }

  /// Creates a request for `key`. It has no subject, since the gateway would ignore one.
  package init(for key: PrivateKey) throws(CryptoError) {
    guard let request = X509_REQ_new() else { throw CryptoError("cannot make a certificate request") }
    pointer = request
    guard X509_REQ_set_pubkey(pointer, key.pointer) == 1, X509_REQ_sign(pointer, key.pointer, key.signatureDigest) > 0
    else { throw CryptoError("cannot make a certificate request") }
  }

  deinit { X509_REQ_free(pointer) }

  package func pem() throws(CryptoError) -> String {
    try PEM.text { PEM_write_bio_X509_REQ($0, pointer) }
  }
}
