package import SallyportMetrics
package import SallyportWire
import Synchronization

/// The connections that one loop has to servers.
package final class ConnectionPool {
  let loop: EventLoop
  package let governor: ConnectionGovernor
  /// The limits for the connections that are made from now on.
  #if !DEBUG
    @exclusivity(unchecked)
  #endif
  package var limits: OutgoingLimits
  private let idleCounter = Atomic(0)
  private var entries: [Route: PoolEntry] = [:]
  /// The routes of each owner, in the order in which they were first used.
  private var privateRoutes: [Int: [Route]] = [:]
  private var entryCount = 0
  private var ownerCount = 0
  /// The entries whose queues are to be served when `pauseQueues` ends. It is nil while the queues are not paused.
  var pausedEntries: [PoolEntry]?
  /// What waits for `reclaimDescriptors`.
  private var afterReclaiming: [() -> Void] = []

  package init(limits: OutgoingLimits, governor: ConnectionGovernor, on loop: EventLoop) {
    self.limits = limits
    self.governor = governor
    self.loop = loop
    governor.add(self)
  }

  /// The number of connections without a request. Any thread may read it.
  package internal(set) var idleCount: Int {
    get { idleCounter.load(ordering: .relaxed) }
    set { idleCounter.store(newValue, ordering: .relaxed) }
  }

  /// Returns a route's connections, or nil if it has none. An entry stays empty for good once its last connection has
  /// closed.
  package func connections(along route: Route) -> PoolEntry? {
    entries[route]
  }

  /// Prepares a connection that is not pooled and carries no HTTP, as for a tunnel.
  package func makeDial(for route: Route, at addresses: [SocketAddress]) -> Dial {
    Dial(route, at: addresses, offer: .current, limits: limits, on: loop)
  }

  /// Prepares to get a stream when `PoolEntry.reuse` had none.
  package func makePendingConnection(
    for route: Route, at addresses: [SocketAddress], offer: TLSClientProfile.VersionOffer, claim: ConnectionClaim
  ) -> PendingConnection {
    PendingConnection(in: entries[route] ?? addEntry(for: route), at: addresses, offer: offer, claim: claim)
  }

  /// Closes the idle connections of all workers, for when descriptors run short, and then calls `completion`.
  package func reclaimDescriptors(completion: @escaping () -> Void = {}) {
    afterReclaiming.append(completion)
    guard afterReclaiming.count == 1 else { return }
    let reply = loop.threadSafeCallback { [self] (_: Void) in
      let completions = afterReclaiming
      afterReclaiming = []
      for completion in completions { completion() }
    }
    governor.closeIdleConnections { reply(()) }
  }

  /// Closes idle connections, and frees their descriptors at once. It must not be called from a delegate.
  package func closeIdleConnections(to server: Endpoint? = nil, idleSince time: UInt64 = .max) {
    guard idleCount > 0 else { return }
    let matches = entries.values.filter { server == nil || $0.route.countedServer == server }
    for entry in matches.sorted(by: { $0.serial < $1.serial }) { entry.closeConnections(idleSince: time) }
  }

  /// Returns a new id for `Route.owner`. Nobody else gets that owner's connections.
  package func newOwner() -> Int {
    ownerCount += 1
    return ownerCount
  }

  /// Closes an owner's connections, each as soon as it is idle.
  package func retire(owner: Int) {
    for route in privateRoutes.removeValue(forKey: owner) ?? [] { entries.removeValue(forKey: route)?.retire() }
  }

  /// Runs `body`, and only then lets waiting requests move up. Otherwise the end of one request could start a dial for
  /// another that `body` is about to end too.
  package func pauseQueues(during body: () -> Void) {
    pausedEntries = []
    body()
    for entry in pausedEntries.take() ?? [] { entry.resumeQueue() }
  }

  /// Carries the connections over to a new configuration. Requests that wait for one are dropped, and must ask again.
  ///
  /// - Parameters:
  ///   - successor: Returns the route that replaces an old one, if any does.
  ///   - mayStay: Whether a connection may be kept on its new route. One that may not closes as soon as it is idle.
  package func migrate(
    successor: (Route) -> Route?,
    mayStay: (Route, ConnectionDetails, _ server: VerifiedServer?, _ parent: VerifiedServer?) -> Bool
  ) {
    // A dictionary's order differs from run to run, and a simulation must repeat exactly.
    let old = entries.values.sorted { $0.serial < $1.serial }
    entries = [:]
    privateRoutes = [:]
    for entry in old {
      entry.dropWaitingRequests()
      guard let route = successor(entry.route), entries[route] == nil else {
        entry.retire()
        continue
      }
      entry.route = route
      insert(entry)
      entry.retireConnections { !mayStay(route, $0.details, $0.verifiedServer, $0.verifiedParent) }
    }
  }

  func forget(_ entry: PoolEntry) {
    guard entries[entry.route] === entry else { return }
    entries[entry.route] = nil
    guard let owner = entry.route.owner else { return }
    privateRoutes[owner]?.removeAll { $0 == entry.route }
  }

  private func addEntry(for route: Route) -> PoolEntry {
    entryCount += 1
    let entry = PoolEntry(for: route, serial: entryCount, in: self)
    insert(entry)
    return entry
  }

  private func insert(_ entry: PoolEntry) {
    entries[entry.route] = entry
    if let owner = entry.route.owner { privateRoutes[owner, default: []].append(entry.route) }
  }
}
