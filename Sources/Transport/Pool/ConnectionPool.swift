package import SallyportMetrics
package import SallyportWire

/// The connections that one loop has to servers.
package final class ConnectionPool {
  let loop: EventLoop
  /// For the connections that are made from now on.
  @exclusivity(unchecked) package var limits: OutgoingLimits
  @exclusivity(unchecked) package internal(set) var idleCount = 0
  private var entries: [Route: PoolEntry] = [:]
  private var privateRoutes: [Int: Set<Route>] = [:]
  private var ownerCount = 0

  package init(limits: OutgoingLimits, on loop: EventLoop) {
    self.limits = limits
    self.loop = loop
  }

  /// Nil if the route has none. What this gives stays empty for good once its last connection has closed.
  package func connections(along route: Route) -> PoolEntry? {
    entries[route]
  }

  /// Prepares a connection that is its caller's alone, with nothing spoken on it.
  package func link(for route: Route, at addresses: [SocketAddress]) -> Dial {
    Dial(route, at: addresses, offer: .current, limits: limits, on: loop)
  }

  /// Prepares to get a stream when `reuse` had none.
  package func connection(for route: Route, at addresses: [SocketAddress], offer: TLSClientProfile.Offer)
    -> PendingConnection
  {
    let entry = entries[route] ?? PoolEntry(for: route, in: self)
    entries[route] = entry
    if let owner = route.owner { privateRoutes[owner, default: []].insert(route) }
    return PendingConnection(in: entry, at: addresses, offer: offer)
  }

  /// Stands for one caller, whose connections nobody else gets.
  package func newOwner() -> Int {
    ownerCount += 1
    return ownerCount
  }

  /// Closes an owner's connections, each as soon as it is idle.
  package func retire(owner: Int) {
    for route in privateRoutes.removeValue(forKey: owner) ?? [] { entries.removeValue(forKey: route)?.retire() }
  }

  /// Carries the connections over to a new configuration. Requests that wait for one are forgotten, and must ask again.
  /// - Parameters:
  ///   - successor: The route that takes an old one's place, if any does.
  ///   - mayStay: Asked of each connection, with its new route. One that may not closes as soon as it is idle.
  package func migrate(
    successor: (Route) -> Route?,
    mayStay: (Route, ConnectionDetails, _ server: VerifiedServer?, _ parent: VerifiedServer?) -> Bool
  ) {
    let old = entries.values
    entries = [:]
    privateRoutes = [:]
    for entry in old {
      entry.forgetWaiting()
      guard let route = successor(entry.route), entries[route] == nil else {
        entry.retire()
        continue
      }
      entry.route = route
      entries[route] = entry
      if let owner = route.owner { privateRoutes[owner, default: []].insert(route) }
      entry.retireConnections { !mayStay(route, $0.details, $0.verifiedServer, $0.verifiedParent) }
    }
  }

  func forget(_ entry: PoolEntry) {
    if entries[entry.route] === entry { entries[entry.route] = nil }
  }
}
