package import SallyportWire

/// An authenticated user, with the groups, device and app of their credential.
package final class Identity: Sendable {
  /// The credential, kept so that a later configuration can validate it again.
  package enum Proof: Sendable {
    case token(Digest)
    /// A client certificate: the groups that it names, and for each link of its chain the digests of serial and key.
    case certificate(groups: [String], serials: [Digest], keys: [Digest])
    /// A certificate from the device authority with this key. The groups, like all else, come from the device's row.
    case device(authority: Digest, groups: [String])
    /// The cookie of a visitor to a published server.
    case session(VisitorSession)
  }

  /// The names of an identity that come from the directory, and that rules therefore match in any letter case.
  package struct CaselessNames: Sendable {
    package var includesUser: Bool
    package var groups: Set<CaselessName>
    /// Further groups, which only `except` counts.
    package var exceptedGroups: [String]

    package init(includesUser: Bool = false, groups: Set<CaselessName> = [], exceptedGroups: [String] = []) {
      self.exceptedGroups = exceptedGroups
      self.includesUser = includesUser
      self.groups = groups
    }
  }

  package let user: String
  package let caselessUser: CaselessName
  package let groups: [String]
  package let device: String?
  package let app: String?
  /// When the credential expires, in seconds since 1970.
  package let expiry: Int?
  package let proof: Proof?
  /// The groups that came with its certificate, or nil for another credential.
  package let certificateGroups: [String]?
  /// Whether it is a token's or a certificate's, and inherits the groups of the registry's user of that name.
  package let isLinked: Bool
  /// Whether it is a visitor's, who may reach only what is published.
  package let isVisitor: Bool
  let caselessNames: CaselessNames
  let hasCaselessNames: Bool
  /// Those of `groups` that are not among the caseless names.
  let exactGroups: [String]
  /// The groups that `except` looks at.
  let groupsInAnyCase: Set<CaselessName>

  package init(
    user: String, groups: [String] = [], device: String? = nil, app: String? = nil, expiry: Int? = nil,
    proof: Proof? = nil, isLinked: Bool = false, isVisitor: Bool = false, caselessNames: CaselessNames = CaselessNames()
  ) {
    self.user = user
    caselessUser = CaselessName(user)
    self.groups = groups
    self.device = device
    self.app = app
    self.expiry = expiry
    self.proof = proof
    certificateGroups =
      switch proof {
      case .certificate(let groups, _, _), .device(_, let groups): groups
      case .token, .session, nil: nil
      }
    self.isLinked = isLinked
    self.isVisitor = isVisitor
    self.caselessNames = caselessNames
    hasCaselessNames = caselessNames.includesUser || !caselessNames.groups.isEmpty
    exactGroups = hasCaselessNames ? groups.filter { !caselessNames.groups.contains(CaselessName($0)) } : groups
    groupsInAnyCase = caselessNames.groups.union((exactGroups + caselessNames.exceptedGroups).map(CaselessName.init))
  }

  /// Returns the same identity with more groups.
  package func adding(groups added: [String], exceptedGroups: [String] = []) -> Identity {
    var names = caselessNames
    names.exceptedGroups += exceptedGroups
    return Identity(
      user: user, groups: Set(groups + added).sorted(), device: device, app: app, expiry: expiry, proof: proof,
      isLinked: isLinked, isVisitor: isVisitor, caselessNames: names)
  }

  /// The same user and groups, as those of a visitor to a published server.
  package var asVisitor: Identity {
    Identity(user: user, groups: groups, isVisitor: true, caselessNames: caselessNames)
  }

  package var visitorSession: VisitorSession? {
    if case .session(let session) = proof { session } else { nil }
  }

  package func isValid(atUnixTime now: Int) -> Bool {
    expiry.map { now < $0 } ?? true
  }
}
