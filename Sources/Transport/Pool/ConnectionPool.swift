package import SallyportWire

/// The connections that one loop has to servers.
package final class ConnectionPool {
  let loop: EventLoop
  let limits: OutgoingLimits
  var idleCount: Int = 0
  private var entries: [Route: PoolEntry] = [:]
  private var privateRoutes: [Int: Set<Route>] = [:]
  private var privateRouteCount: Int = 0

  package init(limits: OutgoingLimits, on loop: EventLoop) {
    self.limits = limits
    self.loop = loop
  }

  /// A stream on an open connection, if one has room.
  /// - Parameters:
  ///   - route: Where the request goes.
  ///   - addresses: Those that the request may use.
  ///   - canRepeat: False for a request that can't be sent twice. It is worth a system call to spare it a connection
  ///     that the server has just closed.
  package func reuse(_ route: Route, at addresses: [SocketAddress], canRepeat: Bool) -> (any OutgoingStream)? {
    entries[route]?.reuse(at: addresses, canRepeat: canRepeat)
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

  /// A route whose connections nobody else gets. They speak HTTP/1.1, which serves one request at a time.
  package func privateRoute(like route: consuming Route) -> Route {
    privateRouteCount += 1
    (route.owner, route.httpProtocol) = (privateRouteCount, .http1)
    return route
  }

  /// Closes the connections of a private route, to whichever hop, each as soon as it is idle.
  package func retire(private route: Route) {
    for route in route.owner.flatMap({ privateRoutes.removeValue(forKey: $0) }) ?? [] {
      entries.removeValue(forKey: route)?.retire()
    }
  }

  func forget(_ entry: PoolEntry) {
    if entries[entry.route] === entry { entries[entry.route] = nil }
  }
}
