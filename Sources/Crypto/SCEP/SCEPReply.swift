import COpenSSL

// The CertRep messages that answer a client's (RFC 8894 §3.3.2). Each is one private-key operation.
extension SCEPMessage {
  /// Returns the reply that carries a new certificate, encrypted to the message's signer.
  package func reply(granting request: SCEPRequest, with certificate: Certificate, from sender: CertifiedKey)
    throws(CryptoError) -> [UInt8]
  {
    let flags = UInt32(CMS_BINARY | CMS_PARTIAL)
    let cms = CMS_encrypt(nil, nil, EVP_get_cipherbyname(OBJ_nid2sn(request.replyCipher)), flags)
    defer { CMS_ContentInfo_free(cms) }
    guard let cms, CMS_add1_recipient_cert(cms, signer.pointer, 0) != nil else {
      throw CryptoError("cannot encrypt to the client's certificate")
    }
    let envelope = try Self.finish(cms, around: [certificate].pkcs7())
    return try reply(attributes: [(.pkiStatus, Array("0".utf8))], envelope: envelope, from: sender)
  }

  package func reply(refusingWith failure: SCEPFailure, from sender: CertifiedKey) throws(CryptoError) -> [UInt8] {
    let texts: [(SCEPAttribute, String)] = [
      (.pkiStatus, "2"), (.failInfo, failure.failInfo.rawValue), (.failInfoText, failure.text),
    ]
    return try reply(attributes: texts.map { ($0, Array($1.utf8)) }, envelope: nil, from: sender)
  }

  private func reply(attributes: [(SCEPAttribute, [UInt8])], envelope: [UInt8]?, from sender: CertifiedKey)
    throws(CryptoError) -> [UInt8]
  {
    let common: [(SCEPAttribute, [UInt8])] = [
      (.messageType, Array("3".utf8)), (.transactionID, transactionID), (.recipientNonce, senderNonce),
      (.senderNonce, randomBytes(count: 16)),
    ]
    let flags = UInt32(CMS_BINARY | CMS_PARTIAL | CMS_NOSMIMECAP | (envelope == nil ? CMS_DETACHED : 0))
    let cms = CMS_sign(nil, nil, nil, nil, flags)
    defer { CMS_ContentInfo_free(cms) }
    guard let cms, let signerInfo = CMS_add1_signer(cms, sender.leaf.pointer, sender.key.pointer, EVP_sha256(), flags)
    else { throw CryptoError("cannot sign a reply") }
    for (attribute, value) in common + attributes {
      guard CMS_signed_add1_attr_by_txt(signerInfo, attribute.rawValue, attribute.type, value, Int32(value.count)) == 1
      else { throw CryptoError("cannot add the \(attribute) to a reply") }
    }
    return try Self.finish(cms, around: envelope ?? [])
  }

  /// Signs or encrypts the content, and returns the whole structure.
  private static func finish(_ cms: OpaquePointer, around content: [UInt8]) throws(CryptoError) -> [UInt8] {
    guard PEM.reading(content, with: { CMS_final(cms, $0, nil, UInt32(CMS_BINARY)) }) == 1 else {
      throw CryptoError("cannot make a reply")
    }
    return try DER.encode { i2d_CMS_bio($0, cms) }
  }
}

extension [Certificate] {
  /// Returns the certificates as signed data without signers. PKCS #7 keeps their order, which CMS would not.
  package func pkcs7() throws(CryptoError) -> [UInt8] {
    let bundle = PKCS7_new()
    defer { PKCS7_free(bundle) }
    guard let bundle, PKCS7_set_type(bundle, NID_pkcs7_signed) == 1, PKCS7_content_new(bundle, NID_pkcs7_data) == 1,
      PKCS7_ctrl(bundle, PKCS7_OP_SET_DETACHED_SIGNATURE, 1, nil) == 1,
      allSatisfy({ PKCS7_add_certificate(bundle, $0.pointer) == 1 })
    else { throw CryptoError("cannot make a bundle of certificates") }
    return try DER.encode { i2d_PKCS7_bio($0, bundle) }
  }
}
