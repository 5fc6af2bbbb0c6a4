/// The mapping from user names to principals. A user's name supplies one component and never the realm, which only this
/// mapping chooses.
package struct UserMapping: Equatable, Sendable {
  /// The form in which a name with a domain, such as `ann@mail.example`, is sent to the KDC.
  package enum Form: String, CaseIterable, Sendable {
    /// The name is sent as a UPN to Active Directory, and by its local part to a KDC that has no UPNs.
    case auto
    /// The whole name is sent, since the account of `ann@mail.example` may be `alee`, and `ann` somebody else's.
    case upn
    /// Only the local part, `ann`, is sent.
    case localPart = "local_part"
  }

  /// A user's name in each of those forms. They are equal for a name without a domain.
  package struct User: Hashable, Sendable {
    package let upn: Principal
    package let localPart: Principal
  }

  package let form: Form
  private let realm: String
  private let realmsByDomain: [[UInt8]: String]

  /// Creates a mapping. `realm` is for names without a domain.
  package init(realm: String, domains: [(domain: String, realm: String)], form: Form = .auto) {
    self.form = form
    self.realm = realm
    realmsByDomain = Dictionary(domains.map { (Self.folded($0.domain), $0.realm) }) { first, _ in first }
  }

  package func user(named name: String) -> User? {
    let halves = name.parts(separatedBy: "@")
    guard halves.count <= 2, let realm = halves.count == 2 ? realmsByDomain[Self.folded(halves[1])] : realm else {
      return nil
    }
    guard let localPart = Principal(components: [halves[0]], realm: realm),
      let upn = halves.count == 2 ? Principal(enterpriseName: halves[0], domain: halves[1], realm: realm) : localPart
    else { return nil }
    return User(upn: upn, localPart: localPart)
  }

  /// Returns a domain in lower case. Only ASCII is folded, or the Kelvin sign would pass for a k.
  private static func folded(_ domain: String) -> [UInt8] {
    domain.utf8.map { (UInt8(ascii: "A")...UInt8(ascii: "Z")).contains($0) ? $0 | 0x20 : $0 }
  }
}
