import SallyportPolicy
import SallyportTransport
import SallyportWire

/// The server connections that belong to one device connection. NTLM and Negotiate authenticate a connection rather
/// than a request, so whoever used it next would be taken for the same person.
struct PinnedRoutes {
  private static let limit: Int = 256

  private struct Key: Hashable {
    let route: Route
    let user: String
  }

  private var routes: [Key: Route] = [:]

  /// The route to take in place of `route`. Later requests stay on it, since they come without the credential.
  mutating func route(
    for request: borrowing RequestHead, by identity: Identity, along route: Route, in pool: ConnectionPool
  ) -> Route {
    let authenticatesConnection = Self.authenticatesConnection(request.fields)
    guard authenticatesConnection || !routes.isEmpty else { return route }
    let key = Key(route: route, user: identity.user)
    if let pinned = routes[key] { return pinned }
    guard authenticatesConnection else { return route }

    if routes.count >= Self.limit { retireAll(in: pool) }
    let pinned = pool.privateRoute(like: route)
    routes[key] = pinned
    return pinned
  }

  mutating func retireAll(in pool: ConnectionPool) {
    for route in routes.values { pool.retire(route) }
    routes = [:]
  }

  private static func authenticatesConnection(_ fields: borrowing Fields) -> Bool {
    fields.values(.authorization).contains { fields[$0].namesConnectionAuthentication }
  }
}

extension Span where Element == UInt8 {
  /// Whether this challenge or credential is of a scheme that authenticates a connection.
  var namesConnectionAuthentication: Bool {
    starts(ignoringCaseWith: "ntlm") || starts(ignoringCaseWith: "negotiate") || starts(ignoringCaseWith: "kerberos")
  }
}
