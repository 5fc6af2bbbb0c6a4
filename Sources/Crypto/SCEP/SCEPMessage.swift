import COpenSSL

/// The object identifiers of SCEP's signed attributes (RFC 8894 §3.2.1).
enum SCEPAttribute: String {
  case messageType = "2.16.840.1.113733.1.9.2"
  case pkiStatus = "2.16.840.1.113733.1.9.3"
  case failInfo = "2.16.840.1.113733.1.9.4"
  case senderNonce = "2.16.840.1.113733.1.9.5"
  case recipientNonce = "2.16.840.1.113733.1.9.6"
  case transactionID = "2.16.840.1.113733.1.9.7"
  case failInfoText = "1.3.6.1.5.5.7.24.1"

  /// The ASN.1 type of its value.
  var type: Int32 {
    switch self {
    case .senderNonce, .recipientNonce: V_ASN1_OCTET_STRING
    case .failInfoText: V_ASN1_UTF8STRING
    case .messageType, .pkiStatus, .failInfo, .transactionID: V_ASN1_PRINTABLESTRING
    }
  }
}

/// A client's pkiMessage (RFC 8894 §3.2): signed data around an envelope. It holds enough to be answered, even if its
/// signature is wrong.
package struct SCEPMessage: Sendable {
  package enum MessageType: String, Sendable {
    case renewalReq = "17"
    case pkcsReq = "19"
    case certPoll = "20"
  }

  private static let digests: Set<Int32> = [NID_sha1, NID_sha224, NID_sha256, NID_sha384, NID_sha512]

  /// Nil for a type that is not supported.
  package let type: MessageType?
  /// The certificate that the client has sent as its own. Nothing here checks who issued it.
  package let signer: Certificate
  let transactionID: [UInt8]
  let senderNonce: [UInt8]
  /// The envelope, if the signature is the signer's.
  private let signedContent: Result<[UInt8], SCEPFailure>

  /// Parses a message and checks its signature. It throws only for one that no CertRep could answer.
  package init(der bytes: [UInt8]) throws(CryptoError) {
    defer { ERR_clear_error() }
    guard let cms = DER.decode(bytes, with: { d2i_CMS_ContentInfo(nil, $0, $1) })?.value else {
      throw CryptoError("it is not CMS")
    }
    defer { CMS_ContentInfo_free(cms) }
    guard let signerInfo = shim_CMS_only_signer(cms) else { throw CryptoError("it must have one signer") }

    var certificate: OpaquePointer?
    var digest: UnsafeMutablePointer<X509_ALGOR>?
    CMS_set1_signers_certs(cms, nil, 0)
    CMS_SignerInfo_get0_algs(signerInfo, nil, &certificate, &digest, nil)
    guard let certificate else { throw CryptoError("it lacks its signer's certificate") }
    signer = Certificate(retaining: certificate)

    type = MessageType(rawValue: String(decoding: try Self.value(of: .messageType, in: signerInfo), as: UTF8.self))
    transactionID = try Self.value(of: .transactionID, in: signerInfo)
    senderNonce = try Self.value(of: .senderNonce, in: signerInfo)

    // The reply is encrypted to the signer's key, which takes RSA.
    if signer.hasRSAKey, Self.digests.contains(OBJ_obj2nid(digest?.pointee.algorithm)) {
      signedContent = Self.verifiedContent(of: cms).map(Result.success) ?? .failure(.wrongSignature)
    } else {
      signedContent = .failure(.unsupportedSignature)
    }
  }

  /// Returns the request of a PKCSReq or a RenewalReq. This is one private-key operation.
  package func decrypt(with recipient: CertifiedKey) throws(SCEPFailure) -> SCEPRequest {
    let envelope = try signedContent.get()
    switch type {
    case .pkcsReq, .renewalReq: return try SCEPRequest(envelope: envelope, for: recipient)
    case .certPoll: throw .nothingPending
    case nil: throw .unsupportedType
    }
  }

  private static func value(of attribute: SCEPAttribute, in signerInfo: OpaquePointer) throws(CryptoError) -> [UInt8] {
    let identifier = OBJ_txt2obj(attribute.rawValue, 1)
    defer { ASN1_OBJECT_free(identifier) }
    // This position asks for an attribute that occurs once and has one value.
    let unique: Int32 = -3
    guard let value = CMS_signed_get0_data_by_OBJ(signerInfo, identifier, unique, attribute.type) else {
      throw CryptoError("it lacks a \(attribute)")
    }
    let string = value.assumingMemoryBound(to: ASN1_STRING.self)
    return Array(UnsafeBufferPointer(start: ASN1_STRING_get0_data(string), count: Int(ASN1_STRING_length(string))))
  }

  private static func verifiedContent(of cms: OpaquePointer) -> [UInt8]? {
    let flags = UInt32(CMS_NO_SIGNER_CERT_VERIFY | CMS_BINARY)
    let output = DER.output { CMS_verify(cms, nil, nil, nil, $0, flags) }
    return output.isSuccess ? output.bytes : nil
  }
}
