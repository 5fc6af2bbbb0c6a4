/// Which principal a user is. The name gives one component and never the realm, which comes from here alone.
package struct UserMapping: Equatable, Sendable {
  private let realm: String
  private let realmsByDomain: [[UInt8]: String]

  /// `realm` is for names without a domain.
  package init(realm: String, domains: [(domain: String, realm: String)]) {
    self.realm = realm
    realmsByDomain = Dictionary(domains.map { (Self.folded($0.domain), $0.realm) }) { first, _ in first }
  }

  package func principal(of user: String) -> Principal? {
    let halves = user.parts(separatedBy: "@")
    guard halves.count <= 2, let realm = halves.count == 2 ? realmsByDomain[Self.folded(halves[1])] : realm else {
      return nil
    }
    return Principal(components: [halves[0]], realm: realm)
  }

  /// Only ASCII is folded, or the Kelvin sign would pass for a k.
  private static func folded(_ domain: String) -> [UInt8] {
    domain.utf8.map { (UInt8(ascii: "A")...UInt8(ascii: "Z")).contains($0) ? $0 | 0x20 : $0 }
  }
}
