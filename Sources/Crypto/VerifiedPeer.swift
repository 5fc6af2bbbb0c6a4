import COpenSSL
package import SallyportWire

/// What is kept of a verified chain: enough to name its owner and to judge it again, in little memory.
package struct VerifiedPeer: Equatable, Sendable {
  package let userName: String
  package let organizationalUnits: [String]
  /// The earliest in the chain, in seconds since 1970.
  package let expiry: Int
  /// The `revocationKey` of each certificate, from the peer's own to the trusted authority's.
  package let chain: [Digest]

  /// Nil if the first certificate names no user.
  package init?(chain certificates: [Certificate]) {
    guard let leaf = certificates.first, let userName = leaf.userName else { return nil }
    self.userName = userName
    organizationalUnits = leaf.organizationalUnits
    expiry = certificates.map(\.expiry).min() ?? 0
    chain = certificates.map(\.revocationKey)
  }
}

/// The form that travels inside a session ticket, which only the process that wrote it can open.
extension VerifiedPeer {
  /// No UTF-8 text holds this byte.
  private static let separator: UInt8 = 0xFF

  package var encoded: [UInt8] {
    let words = [userName, String(expiry), String(chain.count)] + chain.map(\.hex) + organizationalUnits
    return Array(words.map(\.utf8).joined(separator: [Self.separator]))
  }

  package init?(encoded: Bytes) {
    let words = Array(encoded).split(separator: Self.separator).map { String(decoding: $0, as: UTF8.self) }
    guard words.count >= 3, let expiry = Int(words[1]), let length = Int(words[2]), length >= 0 else { return nil }
    (userName, self.expiry) = (words[0], expiry)
    chain = words.dropFirst(3).prefix(length).compactMap(Digest.init(hex:))
    organizationalUnits = Array(words.dropFirst(3).dropFirst(length))
  }
}

extension Certificate {
  /// Stands for the issuer and serial number, by which a revocation list names a certificate.
  package var revocationKey: Digest {
    Digest(issuer: X509_get_issuer_name(pointer), serialNumber: X509_get0_serialNumber(pointer))
  }
}

extension Digest {
  init(issuer: OpaquePointer?, serialNumber: UnsafePointer<ASN1_INTEGER>?) {
    var (name, length): (UnsafePointer<UInt8>?, Int) = (nil, 0)
    X509_NAME_get0_der(issuer, &name, &length)
    let serial = UnsafeBufferPointer(
      start: ASN1_STRING_get0_data(serialNumber), count: Int(ASN1_STRING_length(serialNumber)))
    let both = Array(UnsafeBufferPointer(start: name, count: length)) + serial
    self.init(of: both.span)
  }
}
