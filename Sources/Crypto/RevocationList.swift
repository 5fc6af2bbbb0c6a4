import COpenSSL
package import SallyportWire

/// One certificate revocation list, complete or delta.
package final class RevocationList: @unchecked Sendable {
  /// A CRL number, which may have 20 bytes.
  struct Number: Comparable {
    fileprivate let bytes: [UInt8]

    static func < (left: Number, right: Number) -> Bool {
      left.bytes.count == right.bytes.count
        ? left.bytes.lexicographicallyPrecedes(right.bytes) : left.bytes.count < right.bytes.count
    }
  }

  /// The underlying `X509_CRL`.
  private let pointer: OpaquePointer

  init(owning pointer: OpaquePointer) {
    self.pointer = pointer
  }

  deinit { X509_CRL_free(pointer) }

  /// The time at which the next list is due, in seconds since 1970, if this one says.
  package var nextUpdate: Int? { unixTime(of: X509_CRL_get0_nextUpdate(pointer)) }

  /// The issuer's name, for messages.
  package var issuerName: String {
    let text = X509_NAME_oneline(X509_CRL_get_issuer(pointer), nil, 0)
    defer { shim_OPENSSL_free(text) }
    return text.map { String(cString: $0) } ?? ""
  }

  var thisUpdate: Int { unixTime(of: X509_CRL_get0_lastUpdate(pointer)) ?? 0 }
  var number: Number? { number(in: NID_crl_number) }
  /// The number of the complete list that a delta starts from. Nil for a complete list.
  var baseNumber: Number? { number(in: NID_delta_crl) }

  /// The issuer, key identifier and distribution point. They are equal for lists that cover the same certificates, so
  /// that a later one replaces or amends an earlier one.
  var scope: [[UInt8]] {
    let issuer = withUnsafeBytes(of: canonicalHash(of: X509_CRL_get_issuer(pointer)), Array.init)
    return [issuer]
      + [NID_authority_key_identifier, NID_issuing_distribution_point].map { kind in
        let found = X509_CRL_get_ext(pointer, X509_CRL_get_ext_by_NID(pointer, kind, -1))
        return found.map { octets(of: X509_EXTENSION_get_data($0)) } ?? []
      }
  }

  /// The `revocationKey` of each certificate that it lists. A delta may also lift an earlier hold.
  var entries: [(key: Digest, isRevoked: Bool)] {
    let list = X509_CRL_get_REVOKED(pointer)
    var issuerHash = canonicalHash(of: X509_CRL_get_issuer(pointer))
    return (0..<max(0, shim_sk_X509_REVOKED_num(list))).map { index in
      let entry = shim_sk_X509_REVOKED_value(list, index)
      // In an indirect list, an entry names the issuer for itself and for those after it (RFC 5280 §5.3.3).
      issuerHash = Self.issuerHash(in: entry) ?? issuerHash
      let reason = X509_REVOKED_get_ext_d2i(entry, NID_crl_reason, nil, nil)?.assumingMemoryBound(
        to: ASN1_ENUMERATED.self)
      defer { ASN1_ENUMERATED_free(reason) }
      let key = Digest(issuerHash: issuerHash, serialNumber: X509_REVOKED_get0_serialNumber(entry))
      return (key, ASN1_ENUMERATED_get(reason) != CRL_REASON_REMOVE_FROM_CRL)
    }
  }

  /// Whether it says that it comes from this authority, by name and by key identifier.
  func namesIssuer(_ authority: Certificate) -> Bool {
    guard X509_NAME_cmp(X509_CRL_get_issuer(pointer), X509_get_subject_name(authority.pointer)) == 0 else {
      return false
    }
    let identifier = X509_CRL_get_ext_d2i(pointer, NID_authority_key_identifier, nil, nil)?
      .assumingMemoryBound(to: AUTHORITY_KEYID.self)
    defer { AUTHORITY_KEYID_free(identifier) }
    guard let wanted = identifier?.pointee.keyid, let own = X509_get0_subject_key_id(authority.pointer) else {
      return true
    }
    return ASN1_OCTET_STRING_cmp(wanted, own) == 0
  }

  func isSigned(by authority: Certificate) -> Bool {
    defer { ERR_clear_error() }
    return namesIssuer(authority) && X509_CRL_verify(pointer, X509_get0_pubkey(authority.pointer)) == 1
  }

  func isFromIssuer(of certificate: Certificate) -> Bool {
    X509_NAME_cmp(X509_CRL_get_issuer(pointer), X509_get_issuer_name(certificate.pointer)) == 0
  }

  private func number(in kind: Int32) -> Number? {
    guard let number = X509_CRL_get_ext_d2i(pointer, kind, nil, nil)?.assumingMemoryBound(to: ASN1_INTEGER.self) else {
      return nil
    }
    defer { ASN1_INTEGER_free(number) }
    return Number(bytes: octets(of: number))
  }

  private static func issuerHash(in entry: OpaquePointer?) -> UInt? {
    guard let names = OpaquePointer(X509_REVOKED_get_ext_d2i(entry, NID_certificate_issuer, nil, nil)) else {
      return nil
    }
    defer { GENERAL_NAMES_free(names) }
    let all = (0..<shim_sk_GENERAL_NAME_num(names)).compactMap { shim_sk_GENERAL_NAME_value(names, $0)?.pointee }
    return all.first { $0.type == GEN_DIRNAME }.map { canonicalHash(of: $0.d.directoryName) }
  }
}

extension Certificate {
  /// A digest of the issuer and serial number, by which a revocation list names a certificate.
  package var revocationKey: Digest {
    Digest(issuerHash: canonicalHash(of: X509_get_issuer_name(pointer)), serialNumber: X509_get0_serialNumber(pointer))
  }
}

/// Hashes a name independently of how its strings are encoded, in which a list and a certificate may differ.
private func canonicalHash(of name: OpaquePointer?) -> UInt {
  X509_NAME_hash_ex(name, nil, nil, nil)
}

private func octets(of string: UnsafePointer<ASN1_STRING>?) -> [UInt8] {
  Array(UnsafeBufferPointer(start: ASN1_STRING_get0_data(string), count: Int(ASN1_STRING_length(string))))
}

extension Digest {
  fileprivate init(issuerHash: UInt, serialNumber: UnsafePointer<ASN1_INTEGER>?) {
    let both = withUnsafeBytes(of: issuerHash, Array.init) + octets(of: serialNumber)
    self.init(of: both.span)
  }
}
