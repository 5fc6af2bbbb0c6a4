import COpenSSL
package import SallyportWire

/// What a new certificate says.
package struct CertificateTemplate: Sendable {
  package enum Purpose: Sendable {
    /// Signs leaf certificates and revocation lists.
    case authority
    case server([Host])
    case client
  }

  /// A certificate starts this long ago, for peers whose clocks are behind.
  private static let skew = 3600

  package let purpose: Purpose
  package let commonName: String
  package let organizationalUnits: [String]
  /// From now.
  package let seconds: Int
  /// Says in the subject whose device and which app a certificate stands for.
  private var binding: [(attribute: Int32, text: String)] = []

  package init(_ purpose: Purpose, commonName: String, organizationalUnits: [String] = [], days: Int) {
    self.purpose = purpose
    self.commonName = commonName
    self.organizationalUnits = organizationalUnits
    seconds = days * 86400 - Self.skew
  }

  package init(device: String, user: String, app: String, seconds: Int) {
    purpose = .client
    commonName = device
    organizationalUnits = []
    self.seconds = seconds
    binding = [(NID_userId, user), (NID_description, app)]
  }

  /// Makes a key and its certificate, which signs itself if there is no issuer.
  package func issue(by issuer: Credential? = nil) throws(CryptoError) -> Credential {
    let key = try PrivateKey()
    return try Credential(chain: [certify(key.pointer, by: issuer?.leaf, signingWith: issuer?.key ?? key)], key: key)
  }

  /// Takes the key of a request, and nothing else of it.
  package func issue(for request: CertificateRequest, by issuer: Credential) throws(CryptoError) -> Certificate {
    defer { withExtendedLifetime(request) {} }
    return try certify(request.publicKey, by: issuer.leaf, signingWith: issuer.key)
  }

  private func certify(_ key: OpaquePointer?, by issuer: Certificate?, signingWith signingKey: PrivateKey)
    throws(CryptoError) -> Certificate
  {
    guard let draft = X509_new() else { throw CryptoError("cannot make a certificate") }
    let certificate = Certificate(owning: draft)
    let signer = issuer ?? certificate
    guard X509_set_version(draft, Int(X509_VERSION_3)) == 1, setSerialNumber(of: draft), setValidity(of: draft),
      setSubject(of: draft), X509_set_issuer_name(draft, X509_get_subject_name(signer.pointer)) == 1,
      X509_set_pubkey(draft, key) == 1, addExtensions(to: draft, issuer: signer.pointer),
      X509_sign(draft, signingKey.pointer, signingKey.signatureDigest) > 0
    else { throw CryptoError("cannot make a certificate for \(commonName)") }
    return certificate
  }

  private func setSerialNumber(of draft: OpaquePointer) -> Bool {
    let bytes = randomBytes(count: 16)
    guard let number = BN_bin2bn(bytes, Int32(bytes.count), nil) else { return false }
    defer { BN_free(number) }
    return BN_to_ASN1_INTEGER(number, X509_get_serialNumber(draft)) != nil
  }

  private func setValidity(of draft: OpaquePointer) -> Bool {
    X509_time_adj_ex(X509_getm_notBefore(draft), 0, -Self.skew, nil) != nil
      && X509_time_adj_ex(X509_getm_notAfter(draft), 0, seconds, nil) != nil
  }

  private func setSubject(of draft: OpaquePointer) -> Bool {
    let attributes =
      organizationalUnits.map { (NID_organizationalUnitName, $0) } + binding + [(NID_commonName, commonName)]
    return attributes.allSatisfy { attribute, text in
      let length = Int32(clamping: text.utf8.count)
      return X509_NAME_add_entry_by_NID(X509_get_subject_name(draft), attribute, MBSTRING_UTF8, text, length, -1, 0)
        == 1
    }
  }

  private func addExtensions(to draft: OpaquePointer, issuer: OpaquePointer) -> Bool {
    var context = X509V3_CTX()
    X509V3_set_ctx(&context, issuer, draft, nil, nil, 0)
    let keyIdentifiers = [(NID_subject_key_identifier, "hash"), (NID_authority_key_identifier, "keyid:always")]
    return (purpose.extensions + keyIdentifiers).allSatisfy { kind, value in
      guard let encoded = X509V3_EXT_conf_nid(nil, &context, kind, value) else { return false }
      defer { X509_EXTENSION_free(encoded) }
      return X509_add_ext(draft, encoded, -1) == 1
    }
  }
}

extension CertificateTemplate.Purpose {
  /// In the notation of OpenSSL's x509v3_config. A `Host` holds none of that notation's separators.
  fileprivate var extensions: [(Int32, String)] {
    let leaf = [(NID_basic_constraints, "critical,CA:FALSE"), (NID_key_usage, "critical,digitalSignature")]
    switch self {
    case .authority:
      return [(NID_basic_constraints, "critical,CA:TRUE,pathlen:0"), (NID_key_usage, "critical,keyCertSign,cRLSign")]
    case .server(let hosts):
      let names = hosts.map { host in
        switch host {
        case .name(let name): "DNS:\(name)"
        case .address(let address): "IP:\(address)"
        }
      }
      return leaf + [(NID_ext_key_usage, "serverAuth"), (NID_subject_alt_name, names.joined(separator: ","))]
    case .client:
      return leaf + [(NID_ext_key_usage, "clientAuth")]
    }
  }
}
