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
  }

  package let user: String
  package let caselessUser: CaselessName
  package let groups: [String]
  package let device: String?
  package let app: String?
  /// When the credential expires, in seconds since 1970.
  package let expiry: Int?
  package let proof: Proof?

  package init(
    user: String, groups: [String] = [], device: String? = nil, app: String? = nil, expiry: Int? = nil,
    proof: Proof? = nil
  ) {
    self.user = user
    caselessUser = CaselessName(user)
    self.groups = groups
    self.device = device
    self.app = app
    self.expiry = expiry
    self.proof = proof
  }

  package var certificateGroups: [String]? {
    switch proof {
    case .certificate(let groups, _, _), .device(_, let groups): groups
    case .token, nil: nil
    }
  }

  package func isValid(atUnixTime now: Int) -> Bool {
    expiry.map { now < $0 } ?? true
  }
}
