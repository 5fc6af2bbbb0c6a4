import SallyportPolicy
import SallyportTransport
import SallyportWire

/// The server connections that belong to one device connection. NTLM and Negotiate authenticate a connection rather
/// than a request, so whoever used it next would be taken for the same person.
struct PinnedRoutes {
  private static let limit = 256

  private struct Key: Hashable {
    let origin: Origin
    let user: String
  }

  private var owners: [Key: Int] = [:]

  /// The private route, if the request needs one. Later requests stay on it, since they come without the credential.
  mutating func route(for request: ForwardedRequest) -> Route? {
    let isDelegated = request.permit.rule.signOn == .kerberos
    guard isDelegated || !owners.isEmpty || request.request.fields.contains(.authorization) else { return nil }
    let authenticatesConnection = isDelegated || request.request.authenticatesConnection
    let key = Key(origin: request.origin, user: request.permit.identity.user)
    if owners[key] == nil {
      guard authenticatesConnection else { return nil }
      if owners.count >= Self.limit { retireAll(in: request.worker.pool) }
      owners[key] = request.worker.pool.newOwner()
    }
    var route = request.route
    if let owner = owners[key] { route.pin(to: owner) }
    return route
  }

  mutating func retireAll(in pool: ConnectionPool) {
    for owner in owners.values { pool.retire(owner: owner) }
    owners = [:]
  }
}

extension Route {
  /// Servers refuse these schemes over HTTP/2, unless that is all they speak.
  mutating func pin(to owner: Int) {
    self.owner = owner
    httpProtocol = httpProtocol ?? .http1
  }
}
