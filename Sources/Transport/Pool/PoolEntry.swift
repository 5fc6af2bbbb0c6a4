import SallyportMetrics
package import SallyportWire

/// The connections of one route, and the requests that wait for one.
package final class PoolEntry: OutgoingConnectionObserver {
  var route: Route
  /// The entry's number, in the order in which the pool made its entries.
  let serial: Int
  let pool: ConnectionPool

  /// The idle HTTP/1 connections, most recently used last, so that the surplus of a burst times out.
  #if !DEBUG
    @exclusivity(unchecked)
  #endif
  private var idle: [HTTP1OutgoingConnection] = []
  #if !DEBUG
    @exclusivity(unchecked)
  #endif
  private var multiplexed: [HTTP2OutgoingConnection] = []
  private var connectionCount = 0
  private var dialCount = 0
  /// The requests that wait because of the `dialLimit` or the server's limit. Users take turns.
  private let waiting = FairQueue<String, PendingConnection>()
  private var isServing = false
  private var mayMultiplex: Bool
  private var isRetired = false

  init(for route: Route, serial: Int, in pool: ConnectionPool) {
    self.serial = serial
    self.route = route
    self.pool = pool
    mayMultiplex = route.mayMultiplex
  }

  /// Returns a stream on an open connection, if one has room.
  ///
  /// - Parameters:
  ///   - addresses: The addresses that the request may use.
  ///   - canRepeat: False for a request that can't be sent twice. It is worth a system call to spare it a connection
  ///     that the server has just closed.
  package func reuse(at addresses: [SocketAddress], canRepeat: Bool) -> (any OutgoingStream)? {
    for shared in multiplexed where addresses.contains(shared.details.remote) && shared.hasRoom {
      guard canRepeat || shared.isOpenAtPeer else { continue }
      count(shared, asIdle: false)
      return shared.openStream()
    }
    guard let index = idle.lastIndex(where: { addresses.contains($0.details.remote) && (canRepeat || $0.isQuiet) })
    else { return nil }
    pool.idleCount -= 1
    return idle.remove(at: index).openStream()
  }

  func admit(_ pending: PendingConnection) {
    pending.place = waiting.append(pending, of: pending.claim.user)
    if waiting.count == 1, dialCount < dialLimit { pending.requestLease() }
  }

  /// Takes a request out of the queue because it has been served, which ends its user's turn.
  func dequeue(_ pending: PendingConnection) {
    if waiting.first === pending { waiting.popFirst() }
  }

  func withdraw(_ pending: PendingConnection) {
    let wasFirst = waiting.first === pending
    waiting.remove(at: pending.place)
    if wasFirst { resumeQueue() } else { forgetIfUnused() }
  }

  func dialBegan() {
    dialCount += 1
  }

  func add(_ connection: any OutgoingConnection) {
    connection.observer = self
    connectionCount += 1
    mayMultiplex = connection is HTTP2OutgoingConnection
    if let connection = connection as? HTTP2OutgoingConnection { multiplexed.append(connection) }
    if isRetired, mayMultiplex { connection.retire() }
  }

  /// Serves the queue after a dial. After a failure all waiting requests dial at once, so that their timeouts don't add
  /// up.
  func dialEnded(failed: Bool) {
    dialCount -= 1
    serveWaiting(dialLimit: failed ? .max : dialLimit)
    forgetIfUnused()
  }

  func resumeQueue() {
    serveWaiting(dialLimit: dialLimit)
    forgetIfUnused()
  }

  func retire() {
    isRetired = true
    retireConnections { _ in true }
  }

  func retireConnections(where isUnwanted: (any OutgoingConnection) -> Bool) {
    for connection in idle where isUnwanted(connection) { connection.retire() }
    for connection in multiplexed where isUnwanted(connection) { connection.retire() }
  }

  func dropWaitingRequests() {
    waiting.removeAll()
  }

  func closeConnections(idleSince time: UInt64) {
    for connection in idle where connection.idleSince <= time { connection.closeAtOnce() }
    for connection in multiplexed where connection.idleSince.map({ $0 <= time }) == true { connection.closeAtOnce() }
  }

  func connectionHasRoom(_ connection: HTTP1OutgoingConnection) {
    guard !isRetired, pool.idleCount < pool.limits.idleConnections, !isRoomNeededElsewhere else {
      return connection.retire()
    }
    idle.append(connection)
    pool.idleCount += 1
    guard !waiting.isEmpty else { return }
    serveWaiting(dialLimit: dialLimit)
    // A request that may not use this connection's address needs its place.
    if idle.last === connection, waiting.first?.isWaitingForLease == true { connection.retire() }
  }

  func connectionHasRoom(_ connection: HTTP2OutgoingConnection) {
    if !waiting.isEmpty { serveWaiting(dialLimit: dialLimit) }
    guard !isRoomNeededElsewhere else { return connection.retire() }
    guard connection.streamsInUse == 0, connection.idleSince == nil else { return }
    let mayIdle = pool.idleCount < pool.limits.idleConnections && waiting.first?.isWaitingForLease != true
    if mayIdle { count(connection, asIdle: true) } else { connection.retire() }
  }

  /// Closes the server's connections that have been idle for as long, on all workers. Whatever made this one go silent,
  /// such as a firewall that has lost its state, has most likely hit them too.
  func connectionWentSilent(at time: UInt64) {
    pool.governor.closeIdleConnections(to: route.countedServer, idleSince: time)
  }

  func connectionClosed(_ connection: any OutgoingConnection) {
    if let index = idle.firstIndex(where: { $0 === connection }) {
      idle.remove(at: index)
      pool.idleCount -= 1
    }
    if let index = multiplexed.firstIndex(where: { $0 === connection }) {
      count(multiplexed.remove(at: index), asIdle: false)
    }
    connectionCount -= 1
    forgetIfUnused()
  }

  private func count(_ connection: HTTP2OutgoingConnection, asIdle isIdle: Bool) {
    guard (connection.idleSince != nil) != isIdle else { return }
    connection.idleSince = isIdle ? pool.loop.driver.turnTime : nil
    pool.idleCount += isIdle ? 1 : -1
  }

  /// Whether the server is full, and another worker, route or tunnel has a better claim to a connection's place.
  @inline(__always) private var isRoomNeededElsewhere: Bool {
    pool.governor.servers.needsRoom(at: route.countedServer, rival: waiting.first?.claim.since)
  }

  /// The most dials that may run at once.
  ///
  /// One connection that may multiplex can carry all requests. Otherwise a burst that dialled for each request would
  /// slow the loop, which makes the next burst larger. Most requests are better served by a connection that comes free.
  private var dialLimit: Int { mayMultiplex ? 1 : max(32, connectionCount / 4) }

  private func serveWaiting(dialLimit: Int) {
    // A dial that fails at once comes back here, which would nest as deep as the queue is long.
    guard !isServing else { return }
    guard pool.pausedEntries == nil else {
      pool.pausedEntries?.append(self)
      return
    }
    isServing = true
    defer { isServing = false }
    while let next = waiting.first {
      if let stream = reuse(at: next.addresses, canRepeat: false) {
        waiting.popFirst()
        next.useSharedConnection(stream)
      } else {
        guard dialCount < dialLimit, !next.isWaitingForLease else { return }
        next.requestLease()
      }
    }
  }

  private func forgetIfUnused() {
    if connectionCount == 0, dialCount == 0, waiting.isEmpty { pool.forget(self) }
  }
}
