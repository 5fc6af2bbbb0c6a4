import COpenSSL
package import SallyportWire

/// Judges a client's chain that was verified earlier by the authorities and revocation lists of now.
package struct ClientTrust: Sendable {
  private let authorityKeys: Set<Digest>
  private let revoked: Set<Digest>

  package init(authorities: [Certificate], revocationLists: [RevocationList]) {
    // By key, so that an authority's renewed certificate still vouches for all that the old one did.
    authorityKeys = Set(authorities.compactMap(\.publicKeyDigest))
    revoked = Set(revocationLists.flatMap(\.revocationKeys))
  }

  /// Takes those of a `VerifiedPeer`. The text completes "The certificate ...".
  package func objection(toSerials serials: [Digest], keys: [Digest]) -> String? {
    if !keys.contains(where: authorityKeys.contains) { return "is from an authority that is no longer trusted" }
    return serials.contains(where: revoked.contains) ? "is revoked" : nil
  }
}

extension Certificate {
  /// Stands for the issuer and serial number, by which a revocation list names a certificate.
  package var revocationKey: Digest {
    Digest(issuerHash: canonicalHash(of: X509_get_issuer_name(pointer)), serialNumber: X509_get0_serialNumber(pointer))
  }
}

extension RevocationList {
  fileprivate var revocationKeys: [Digest] {
    let (entries, issuerHash) = (X509_CRL_get_REVOKED(pointer), canonicalHash(of: X509_CRL_get_issuer(pointer)))
    return (0..<max(0, shim_sk_X509_REVOKED_num(entries))).map { index in
      Digest(
        issuerHash: issuerHash, serialNumber: X509_REVOKED_get0_serialNumber(shim_sk_X509_REVOKED_value(entries, index))
      )
    }
  }
}

/// The same however the name's strings are encoded, in which a list and a certificate may differ.
private func canonicalHash(of name: OpaquePointer?) -> UInt {
  X509_NAME_hash_ex(name, nil, nil, nil)
}

extension Digest {
  fileprivate init(issuerHash: UInt, serialNumber: UnsafePointer<ASN1_INTEGER>?) {
    let serial = UnsafeBufferPointer(
      start: ASN1_STRING_get0_data(serialNumber), count: Int(ASN1_STRING_length(serialNumber)))
    let both = withUnsafeBytes(of: issuerHash, Array.init) + serial
    self.init(of: both.span)
  }
}
