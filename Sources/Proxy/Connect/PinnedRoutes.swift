import SallyportPolicy
import SallyportTransport
import SallyportWire

/// The connections to servers that are private to one connection from a device.
///
/// NTLM and Negotiate authenticate a connection rather than a request, so whoever used such a connection next would be
/// taken for the same person.
struct PinnedRoutes {
  private static let limit = 256

  private struct Key: Hashable {
    let origin: Origin
    let user: String
  }

  /// The pool's owner number for each origin and user.
  private var owners: [Key: Int] = [:]

  /// Returns the owner of the private connections that the request must use, or nil if it may use shared ones.
  ///
  /// Once an origin has an owner, later requests keep it, since they come without the credential.
  mutating func owner(for request: borrowing RequestHead, with permit: borrowing Permit, in pool: ConnectionPool)
    -> Int?
  {
    let isDelegated = permit.rule.signOn == .kerberos
    guard isDelegated || !owners.isEmpty || request.fields.contains(.authorization) else { return nil }
    let key = Key(origin: permit.origin, user: permit.identity.user)
    if let owner = owners[key] { return owner }
    if !isDelegated, !request.authenticatesConnection { return nil }

    if owners.count >= Self.limit { retireAll(in: pool) }
    let owner = pool.newOwner()
    owners[key] = owner
    return owner
  }

  mutating func retireAll(in pool: ConnectionPool) {
    guard !owners.isEmpty else { return }
    for owner in owners.values.sorted() { pool.retire(owner: owner) }
    owners = [:]
  }
}

extension Route {
  /// Makes the route private to an owner. Servers refuse NTLM and Negotiate over HTTP/2, unless that is all they speak.
  mutating func pin(to owner: Int) {
    self.owner = owner
    httpProtocol = httpProtocol ?? .http1
  }
}
