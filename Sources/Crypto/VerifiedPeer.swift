package import SallyportWire

/// A summary of a verified chain: enough to name its owner and to check it again, in little memory.
package struct VerifiedPeer: Equatable, Sendable {
  package let userName: String
  package let organizationalUnits: [String]
  /// When the peer's own certificate starts to be valid, in seconds since 1970.
  package let validFrom: Int
  /// The earliest expiry in the chain, in seconds since 1970.
  package let expiry: Int
  /// The time at which the peer last showed that it holds its key, in seconds since 1970. Resuming a session does not
  /// show that.
  package let verifiedAt: Int
  /// The `revocationKey` of each certificate, from the peer's own to the trusted authority's.
  package let serials: [Digest]
  /// The `publicKeyDigest` of each issuer, or of a certificate that is trusted in itself.
  package let keys: [Digest]

  /// Summarises a chain. Fails if its first certificate names no user.
  package init?(chain certificates: [Certificate]) {
    guard let leaf = certificates.first, let userName = leaf.userName else { return nil }
    self.userName = userName
    organizationalUnits = leaf.organizationalUnits
    validFrom = leaf.validFrom
    expiry = certificates.map(\.expiry).min() ?? 0
    verifiedAt = Instant.unixTime
    serials = certificates.map(\.revocationKey)
    keys = certificates.suffix(max(1, certificates.count - 1)).compactMap(\.publicKeyDigest)
  }
}

/// The form that travels inside a session ticket, which only the process that wrote it can open.
extension VerifiedPeer {
  /// The byte between the parts, which no UTF-8 text holds.
  private static let separator: UInt8 = 0xFF

  package var encoded: [UInt8] {
    let digests = [serials, keys].map { $0.map(\.hex).joined(separator: " ") }
    let words = [userName, String(expiry), String(verifiedAt)] + digests + [String(validFrom)]
    return Array((words + organizationalUnits).map(\.utf8).joined(separator: [Self.separator]))
  }

  package init?(encoded: Bytes) {
    let words = Array(encoded).split(separator: Self.separator, omittingEmptySubsequences: false)
    func text(_ word: ArraySlice<UInt8>) -> String { String(decoding: word, as: UTF8.self) }
    func digests(_ word: ArraySlice<UInt8>) -> [Digest] {
      word.split(separator: .space).compactMap { Digest(hex: text($0)) }
    }
    guard words.count >= 6, let expiry = Int(text(words[1])), let verifiedAt = Int(text(words[2])),
      let validFrom = Int(text(words[5]))
    else { return nil }
    userName = text(words[0])
    self.validFrom = validFrom
    self.expiry = expiry
    self.verifiedAt = verifiedAt
    serials = digests(words[3])
    keys = digests(words[4])
    organizationalUnits = words.dropFirst(6).map(text)
  }
}
