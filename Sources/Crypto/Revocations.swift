import COpenSSL
import SallyportWire

/// The revoked certificates of a set of revocation lists that are read together (RFC 5280 §5.2.4).
///
/// OpenSSL's own check refuses a certificate that no list's distribution point covers. Here a certificate is revoked
/// only if a list names it, and an authority without a list has revoked nothing.
package struct Revocations: Sendable {
  /// The lists in force for one scope: the latest complete one, and the latest delta that builds on it.
  private struct ActiveLists {
    let lists: [RevocationList]
    /// The key of the listed authority that signed them. Nil if a handshake must bring the authority along.
    let signer: Digest?

    var latest: RevocationList { lists[lists.count - 1] }
    var expiry: Int? { latest.nextUpdate }

    /// Whether these have the signer and scope of `old`, are no older, and have not expired unless those have too.
    func succeeds(_ old: ActiveLists, atUnixTime now: Int) -> Bool {
      guard signer == old.signer, latest.scope == old.latest.scope, !isEarlier(latest, old.latest) else { return false }
      return now < expiry ?? .max || old.expiry ?? .max <= now
    }
  }

  /// The lists that no listed authority has signed, and that don't come from the issuer of one either.
  package private(set) var unrelatedLists: [RevocationList] = []
  /// The delta lists whose complete list is missing or too old. What they list is revoked, but not what it would have
  /// listed.
  package private(set) var deltasWithoutBase: [RevocationList] = []
  private var active: [ActiveLists] = []
  private var revoked: Set<Digest> = []

  package init(_ lists: [RevocationList] = [], besideAuthorities authorities: [Certificate] = []) {
    var groups: [(signer: Digest?, scope: [[UInt8]], lists: [RevocationList])] = []
    for list in lists {
      let signer = authorities.first(where: list.isSigned)?.publicKeyDigest
      let concernsAuthority = authorities.contains { !$0.isSelfSigned && list.isFromIssuer(of: $0) }
      if signer == nil, !concernsAuthority { unrelatedLists.append(list) }
      let scope = list.scope
      if let index = groups.firstIndex(where: { $0.signer == signer && $0.scope == scope }) {
        groups[index].lists.append(list)
      } else {
        groups.append((signer, scope, [list]))
      }
    }
    for group in groups { add(group.lists, signedBy: group.signer) }
  }

  /// The time at which each of the lists in force is due to be replaced, in seconds since 1970.
  package var expiries: [Int] { active.compactMap(\.expiry) }

  /// Returns the name of an issuer whose list is in force in `earlier`, and has no successor here.
  package func issuer(withoutSuccessorTo earlier: Revocations, atUnixTime now: Int) -> String? {
    let lost = earlier.active.first { old in !active.contains { $0.succeeds(old, atUnixTime: now) } }
    return lost?.latest.issuerName
  }

  func isRevoked(_ revocationKey: Digest) -> Bool {
    revoked.contains(revocationKey)
  }

  /// Whether a verified chain would pass the lists in a handshake.
  package func accepts(_ chain: [Certificate], atUnixTime now: Int) -> Bool {
    error(for: chain, atUnixTime: now) == nil
  }

  /// Returns the OpenSSL error code with which the lists refuse a verified chain, or nil to accept it.
  func error(for chain: [Certificate], atUnixTime now: Int) -> Int32? {
    guard !active.isEmpty || !revoked.isEmpty else { return nil }
    if chain.contains(where: { isRevoked($0.revocationKey) }) { return X509_V_ERR_CERT_REVOKED }
    for authority in chain.dropFirst() {
      for entry in active where entry.lists[0].namesIssuer(authority) {
        if let signer = entry.signer {
          // Another authority of the same name may have signed it.
          guard signer == authority.publicKeyDigest else { continue }
        } else if !entry.lists.allSatisfy({ $0.isSigned(by: authority) }) {
          return X509_V_ERR_CRL_SIGNATURE_FAILURE
        }
        if let expiry = entry.expiry, expiry <= now { return X509_V_ERR_CRL_HAS_EXPIRED }
      }
    }
    return nil
  }

  private mutating func add(_ lists: [RevocationList], signedBy signer: Digest?) {
    let complete = lists.filter { $0.baseNumber == nil }.max(by: Self.isEarlier)
    let deltas = lists.filter { $0.baseNumber != nil }.sorted(by: Self.isEarlier)
    var applicable: RevocationList?
    for delta in deltas {
      if let own = complete?.number, let base = delta.baseNumber, let number = delta.number, base <= own {
        // One that is no later than the complete list adds nothing to it.
        if own < number { applicable = delta }
      } else {
        deltasWithoutBase.append(delta)
        revoked.formUnion(delta.entries.filter(\.isRevoked).map(\.key))
      }
    }
    guard let complete else { return }
    let inForce = [complete, applicable].compactMap(\.self)
    var listed: Set<Digest> = []
    for (key, isRevoked) in inForce.flatMap(\.entries) {
      if isRevoked { listed.insert(key) } else { listed.remove(key) }
    }
    revoked.formUnion(listed)
    active.append(ActiveLists(lists: inForce, signer: signer))
  }

  private static func isEarlier(_ left: RevocationList, _ right: RevocationList) -> Bool {
    guard let first = left.number, let second = right.number, first != second else {
      return left.thisUpdate < right.thisUpdate
    }
    return first < second
  }
}
