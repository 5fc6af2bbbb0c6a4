import COpenSSL
package import SallyportWire

/// The contents of a certificate that is to be issued.
package struct CertificateTemplate: Sendable {
  package enum Purpose: Sendable {
    /// A certificate authority, which signs leaf certificates and revocation lists.
    case authority
    /// An authority that can vouch only for TLS servers within the constraints.
    case serverAuthority(NameConstraints)
    case server([Host])
    case client
  }

  /// The seconds by which a certificate is backdated, for peers whose clocks are behind.
  private static let clockSkew = 3600

  package let purpose: Purpose
  package let commonName: String
  package let organizationalUnits: [String]
  /// The seconds from now until the certificate expires.
  package let lifetimeInSeconds: Int
  /// The subject attributes that name the user and the app of a device's certificate.
  private var deviceAttributes: [(attribute: Int32, text: String)] = []

  package init(_ purpose: Purpose, commonName: String, organizationalUnits: [String] = [], days: Int) {
    self.purpose = purpose
    self.commonName = commonName
    self.organizationalUnits = organizationalUnits
    lifetimeInSeconds = days * 86400 - Self.clockSkew
  }

  package init(device: String, user: String, app: String, seconds: Int) {
    purpose = .client
    commonName = device
    organizationalUnits = []
    self.lifetimeInSeconds = seconds
    deviceAttributes = [(NID_userId, user), (NID_description, app)]
  }

  /// Makes a key and its certificate, which is self-signed if there is no issuer.
  package func issue(by issuer: CertifiedKey? = nil) throws(CryptoError) -> CertifiedKey {
    try issue(for: PrivateKey(), by: issuer)
  }

  /// Issues a certificate for a key that exists.
  package func issue(for key: PrivateKey, by issuer: CertifiedKey?) throws(CryptoError) -> CertifiedKey {
    try CertifiedKey(chain: [certify(key.pointer, by: issuer?.leaf, signingWith: issuer?.key ?? key)], key: key)
  }

  /// Issues a certificate for the key of a request. Nothing else in the request is used.
  package func issue(for request: CertificateRequest, by issuer: CertifiedKey) throws(CryptoError) -> Certificate {
    defer { withExtendedLifetime(request) {} }
    return try certify(request.publicKey, by: issuer.leaf, signingWith: issuer.key)
  }

  private func certify(_ key: OpaquePointer?, by issuer: Certificate?, signingWith signingKey: PrivateKey)
    throws(CryptoError) -> Certificate
  {
    guard let x509 = X509_new() else { throw CryptoError("cannot make a certificate") }
    let certificate = Certificate(owning: x509)
    let signer = issuer ?? certificate
    guard X509_set_version(x509, Int(X509_VERSION_3)) == 1, setSerialNumber(of: x509), setValidity(of: x509),
      setSubject(of: x509), X509_set_issuer_name(x509, X509_get_subject_name(signer.pointer)) == 1,
      X509_set_pubkey(x509, key) == 1, addExtensions(to: certificate, issuer: signer.pointer),
      X509_sign(x509, signingKey.pointer, signingKey.signatureDigest) > 0
    else { throw CryptoError("cannot make a certificate for \(commonName)") }
    return certificate
  }

  private func setSerialNumber(of x509: OpaquePointer) -> Bool {
    let bytes = randomBytes(count: 16)
    guard let number = BN_bin2bn(bytes, Int32(bytes.count), nil) else { return false }
    defer { BN_free(number) }
    return BN_to_ASN1_INTEGER(number, X509_get_serialNumber(x509)) != nil
  }

  private func setValidity(of x509: OpaquePointer) -> Bool {
    X509_time_adj_ex(X509_getm_notBefore(x509), 0, -Self.clockSkew, nil) != nil
      && X509_time_adj_ex(X509_getm_notAfter(x509), 0, lifetimeInSeconds, nil) != nil
  }

  private func setSubject(of x509: OpaquePointer) -> Bool {
    let attributes =
      organizationalUnits.map { (NID_organizationalUnitName, $0) } + deviceAttributes + [(NID_commonName, commonName)]
    return attributes.allSatisfy { attribute, text in
      let length = Int32(clamping: text.utf8.count)
      return X509_NAME_add_entry_by_NID(X509_get_subject_name(x509), attribute, MBSTRING_UTF8, text, length, -1, 0)
        == 1
    }
  }

  private func addExtensions(to certificate: Certificate, issuer: OpaquePointer) -> Bool {
    let x509 = certificate.pointer
    var context = X509V3_CTX()
    X509V3_set_ctx(&context, issuer, x509, nil, nil, 0)
    let keyIdentifiers = [(NID_subject_key_identifier, "hash"), (NID_authority_key_identifier, "keyid:always")]
    return (purpose.extensions(forRSA: certificate.hasRSAKey) + keyIdentifiers).allSatisfy { kind, value in
      guard let encoded = X509V3_EXT_conf_nid(nil, &context, kind, value) else { return false }
      defer { X509_EXTENSION_free(encoded) }
      return X509_add_ext(x509, encoded, -1) == 1
    }
  }
}

extension CertificateTemplate.Purpose {
  /// The extensions for this purpose, in the notation of OpenSSL's x509v3_config. A `Host` holds none of that
  /// notation's separators.
  fileprivate func extensions(forRSA isRSA: Bool) -> [(Int32, String)] {
    // The reply to a renewal by SCEP is encrypted to the device's current certificate.
    let usage = "critical,digitalSignature" + (isRSA ? ",keyEncipherment" : "")
    let leaf = [(NID_basic_constraints, "critical,CA:FALSE"), (NID_key_usage, usage)]
    switch self {
    case .authority:
      return [(NID_basic_constraints, "critical,CA:TRUE,pathlen:0"), (NID_key_usage, "critical,keyCertSign,cRLSign")]
    case .serverAuthority(let constraints):
      return Self.authority.extensions(forRSA: isRSA)
        + [(NID_ext_key_usage, "serverAuth"), (NID_name_constraints, "critical,\(constraints.notation)")]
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
