import COpenSSL
package import SallyportWire

/// An X.509 certificate.
package final class Certificate: @unchecked Sendable {
  /// The underlying `X509`, valid while this object lives.
  package let pointer: OpaquePointer

  init(owning pointer: OpaquePointer) {
    self.pointer = pointer
  }

  /// Returns the certificates of a `STACK_OF(X509)`.
  package static func all(retaining stack: OpaquePointer?) -> [Certificate] {
    (0..<max(0, shim_sk_X509_num(stack))).map { Certificate(retaining: shim_sk_X509_value(stack, $0)) }
  }

  package convenience init(retaining pointer: OpaquePointer) {
    X509_up_ref(pointer)
    self.init(owning: pointer)
  }

  deinit { X509_free(pointer) }

  /// Returns the certificates of a `CertificateFile`, and throws if it has none.
  package static func all(in file: [UInt8]) throws(CryptoError) -> [Certificate] {
    let certificates = try CertificateFile(file).certificates
    guard !certificates.isEmpty else { throw CryptoError("it holds no certificate") }
    return certificates
  }

  package func pem() throws(CryptoError) -> String {
    try PEM.text { PEM_write_bio_X509($0, pointer) }
  }

  package func der() throws(CryptoError) -> [UInt8] {
    try DER.encode { i2d_X509_bio($0, pointer) }
  }

  /// The user that it names: the first e-mail address among the alternative names, else the first UPN, else the common
  /// name. An `emailAddress` in the subject does not count.
  package var userName: String? { alternativeUserName ?? commonName }

  /// The subject's common name. Of several it is the last, since Active Directory writes `CN=Users` ahead of the
  /// person.
  package var commonName: String? { subjectValues(NID_commonName).last }

  /// The user and the app that a device's certificate was issued for. Its `commonName` is the device's id.
  package var deviceUser: String? { subjectValues(NID_userId).last }
  package var deviceApp: String? { subjectValues(NID_description).last }

  package var organizationalUnits: [String] { subjectValues(NID_organizationalUnitName) }

  /// Whether its extended key usage lists client authentication. OpenSSL takes a certificate without the extension to
  /// be good for every purpose; this does not.
  package var hasClientAuthUsage: Bool {
    X509_get_extension_flags(pointer) & UInt32(EXFLAG_XKUSAGE) != 0
      && X509_get_extended_key_usage(pointer) & UInt32(XKU_SSL_CLIENT) != 0
  }

  /// Whether it has a key usage that lists both digital signatures and key encipherment.
  package var signsAndEnciphers: Bool {
    let both = UInt32(KU_DIGITAL_SIGNATURE | KU_KEY_ENCIPHERMENT)
    return X509_get_extension_flags(pointer) & UInt32(EXFLAG_KUSAGE) != 0 && X509_get_key_usage(pointer) & both == both
  }

  package var hasRSAKey: Bool {
    defer { ERR_clear_error() }
    return X509_get0_pubkey(pointer).map { EVP_PKEY_is_a($0, "RSA") == 1 } ?? false
  }

  package var hasStrongKey: Bool { isStrong(key: X509_get0_pubkey(pointer)) }

  /// The `notBefore` time, in seconds since 1970. An unreadable date counts as never.
  package var validFrom: Int { unixTime(of: X509_get0_notBefore(pointer)) ?? .max }

  /// The `notAfter` time, in seconds since 1970. An unreadable date counts as long past.
  package var expiry: Int { unixTime(of: X509_get0_notAfter(pointer)) ?? 0 }

  /// The SHA-256 of the SubjectPublicKeyInfo, which outlasts a renewal that keeps the key.
  package var publicKeyDigest: Digest? { Digest(ofPublicKey: X509_get_X509_PUBKEY(pointer)) }

  package var isAuthority: Bool { X509_check_ca(pointer) == 1 }

  package var isSelfSigned: Bool { X509_self_signed(pointer, 0) == 1 }

  /// Whether its Authority Information Access extension says where to fetch its issuer's certificate, as one does whose
  /// issuer clients don't have.
  package var hasAuthorityInfoAccess: Bool { X509_get_ext_by_NID(pointer, NID_info_access, -1) >= 0 }

  /// Whether it names that issuer, and has its signature.
  package func isSigned(by issuer: Certificate) -> Bool {
    defer { ERR_clear_error() }
    return X509_NAME_cmp(X509_get_issuer_name(pointer), X509_get_subject_name(issuer.pointer)) == 0
      && X509_verify(pointer, X509_get0_pubkey(issuer.pointer)) == 1
  }

  /// The `tls-server-end-point` channel binding of a connection to its owner (RFC 5929 §4.1). Nil for a signature such as
  /// Ed25519's, which names no hash.
  package var channelBinding: [UInt8]? {
    defer { ERR_clear_error() }
    var algorithm = NID_undef
    guard X509_get_signature_info(pointer, &algorithm, nil, nil, nil) == 1 else { return nil }
    if algorithm == NID_md5 || algorithm == NID_sha1 { algorithm = NID_sha256 }
    var digest = [UInt8](repeating: 0, count: Int(EVP_MAX_MD_SIZE))
    var length: UInt32 = 0
    guard let hash = EVP_get_digestbyname(OBJ_nid2sn(algorithm)), X509_digest(pointer, hash, &digest, &length) == 1
    else {
      return nil
    }
    return Array("tls-server-end-point:".utf8) + digest.prefix(Int(length))
  }

  /// Whether the two certificates have the same key, or one's key has signed the other.
  package func isRelated(to other: Certificate) -> Bool {
    defer { ERR_clear_error() }
    return publicKeyDigest == other.publicKeyDigest || X509_verify(pointer, X509_get0_pubkey(other.pointer)) == 1
      || X509_verify(other.pointer, X509_get0_pubkey(pointer)) == 1
  }

  /// The DNS names and IP addresses among its subject alternative names, in the order written and without wildcards.
  package var hosts: [Host] {
    guard let list = OpaquePointer(X509_get_ext_d2i(pointer, NID_subject_alt_name, nil, nil)) else { return [] }
    defer { GENERAL_NAMES_free(list) }
    return (0..<shim_sk_GENERAL_NAME_num(list)).compactMap { shim_sk_GENERAL_NAME_value(list, $0)?.pointee.host }
  }

  /// Whether a browser would take it for the host's, by one of its subject alternative names or a wildcard among them.
  package func covers(_ host: Host) -> Bool {
    let flags = UInt32(X509_CHECK_FLAG_NO_PARTIAL_WILDCARDS | X509_CHECK_FLAG_NEVER_CHECK_SUBJECT)
    switch host {
    case .name(let name): return X509_check_host(pointer, name, 0, flags, nil) == 1
    case .address(let address): return X509_check_ip_asc(pointer, address.description, 0) == 1
    }
  }

  private func subjectValues(_ attribute: Int32) -> [String] {
    let subject = X509_get_subject_name(pointer)
    return (0..<X509_NAME_entry_count(subject)).compactMap { index in
      let entry = X509_NAME_get_entry(subject, index)
      guard OBJ_obj2nid(X509_NAME_ENTRY_get_object(entry)) == attribute else { return nil }
      return String(asn1: X509_NAME_ENTRY_get_data(entry))
    }
  }

  private var alternativeUserName: String? {
    guard let list = OpaquePointer(X509_get_ext_d2i(pointer, NID_subject_alt_name, nil, nil)) else { return nil }
    defer { GENERAL_NAMES_free(list) }
    let names = (0..<shim_sk_GENERAL_NAME_num(list)).compactMap { shim_sk_GENERAL_NAME_value(list, $0)?.pointee }
    return names.compactMap(\.emailAddress).first ?? names.compactMap(\.principalName).first
  }
}

extension Digest {
  /// Computes the SHA-256 of an `X509_PUBKEY`.
  init?(ofPublicKey key: OpaquePointer?) {
    var encoded: UnsafeMutablePointer<UInt8>?
    let count = i2d_X509_PUBKEY(key, &encoded)
    defer { shim_OPENSSL_free(encoded) }
    guard count > 0 else {
      ERR_clear_error()
      return nil
    }
    let bytes = UnsafeBufferPointer(start: encoded, count: Int(count))
    self.init(of: bytes.span)
  }
}

extension IPAddress {
  /// Reads the 4 or 16 octets of an address in a certificate.
  init(octets: some Collection<UInt8>) {
    let bits: UInt128 = octets.reduce(0) { $0 << 8 | UInt128($1) }
    self = octets.count == 4 ? IPAddress(v4: UInt32(bits)) : IPAddress(bits: bits)
  }
}

extension GENERAL_NAME {
  var emailAddress: String? { type == GEN_EMAIL ? String(asn1: d.rfc822Name) : nil }

  fileprivate var host: Host? {
    if type == GEN_DNS { return String(asn1: d.dNSName).flatMap { Host($0) } }
    guard type == GEN_IPADD, case let count = Int(ASN1_STRING_length(d.iPAddress)), count == 4 || count == 16 else {
      return nil
    }
    let octets = UnsafeBufferPointer(start: ASN1_STRING_get0_data(d.iPAddress), count: count)
    return .address(IPAddress(octets: octets))
  }

  var principalName: String? {
    guard type == GEN_OTHERNAME, let other = d.otherName?.pointee, OBJ_obj2nid(other.type_id) == NID_ms_upn,
      let content = other.value?.pointee, content.type == V_ASN1_UTF8STRING
    else { return nil }
    return String(asn1: content.value.utf8string)
  }
}
