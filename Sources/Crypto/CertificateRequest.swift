import COpenSSL
package import SallyportWire

/// A PKCS #10 request, whose signature has shown that its sender holds the key.
package final class CertificateRequest: @unchecked Sendable {
  /// Why a request in DER form can't be used.
  package enum Fault: Error {
    /// It is no request, is wrongly signed, or has bytes after it.
    case invalid
    case weakKey
  }

  private let pointer: OpaquePointer

  var publicKey: OpaquePointer? { X509_REQ_get0_pubkey(pointer) }
  /// The SHA-256 of the SubjectPublicKeyInfo.
  package var publicKeyDigest: Digest? { Digest(ofPublicKey: X509_REQ_get_X509_PUBKEY(pointer)) }

  /// The `challengePassword` attribute, in whichever type of string the client has written it.
  package var challengePassword: String? {
    defer { ERR_clear_error() }
    let stringTypes = [
      V_ASN1_PRINTABLESTRING, V_ASN1_UTF8STRING, V_ASN1_IA5STRING, V_ASN1_T61STRING, V_ASN1_BMPSTRING,
      V_ASN1_UNIVERSALSTRING,
    ]
    let position = X509_REQ_get_attr_by_NID(pointer, NID_pkcs9_challengePassword, -1)
    guard position >= 0, let value = X509_ATTRIBUTE_get0_type(X509_REQ_get_attr(pointer, position), 0)?.pointee,
      stringTypes.contains(value.type)
    else { return nil }
    return String(asn1: value.value.asn1_string)
  }

  private var isSignedByItsKey: Bool { publicKey != nil && X509_REQ_verify(pointer, publicKey) == 1 }

  package init(pem text: String) throws(CryptoError) {
    guard
      let request = PEM.reading(Array(text.utf8), with: { PEM_read_bio_X509_REQ($0, nil, PEM.declinePassphrase, nil) })
    else { throw CryptoError("it is not a certificate request in PEM form") }
    pointer = request
    guard isSignedByItsKey else { throw CryptoError("its signature is not its key's") }
    guard isStrong(key: publicKey) else {
      throw CryptoError("its key is too weak; use P-256, or RSA with at least 2048 bits")
    }
  }

  package init(der bytes: [UInt8]) throws(Fault) {
    defer { ERR_clear_error() }
    guard let (request, isWhole) = DER.decode(bytes, with: { d2i_X509_REQ(nil, $0, $1) }) else { throw .invalid }
    pointer = request
    // If bytes could follow, blocks added to an encrypted request would be accepted whenever their padding is right.
    guard isSignedByItsKey, isWhole else { throw .invalid }
    // OpenSSL rounds the strength, so that 1,968 bits would pass.
    let isShortRSA = EVP_PKEY_is_a(publicKey, "RSA") == 1 && EVP_PKEY_get_bits(publicKey) < 2048
    guard isStrong(key: publicKey), !isShortRSA else { throw .weakKey }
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

/// Whether an `EVP_PKEY` has the strength of RSA with 2,048 bits, below which the TLS listener refuses a certificate.
func isStrong(key: OpaquePointer?) -> Bool {
  EVP_PKEY_get_security_bits(key) >= 112
}
