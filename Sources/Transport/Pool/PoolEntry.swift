import SallyportMetrics
import SallyportWire

/// The connections of one route, and the requests that wait for one.
final class PoolEntry: OutgoingConnectionObserver {
  let route: Route
  let pool: ConnectionPool

  /// Most recently used last, so that the surplus of a burst times out.
  @exclusivity(unchecked) private var idle: [HTTP1OutgoingConnection] = []
  private var multiplexed: [HTTP2OutgoingConnection] = []
  private var connectionCount: Int = 0
  private var dialCount: Int = 0
  /// While a connection is being made that may carry them all, other requests wait for it instead of making their own.
  private var waiting: ArraySlice<PendingConnection> = []
  private var mayMultiplex: Bool
  private var isRetired: Bool = false

  init(for route: Route, in pool: ConnectionPool) {
    self.route = route
    self.pool = pool
    mayMultiplex = route.mayMultiplex
  }

  func reuse(at addresses: [SocketAddress], canRepeat: Bool) -> (any OutgoingStream)? {
    for shared in multiplexed where addresses.contains(shared.details.remote) && shared.hasRoom {
      if canRepeat || shared.isOpenAtServer { return shared.openStream() }
    }
    guard let index = idle.lastIndex(where: { addresses.contains($0.details.remote) && (canRepeat || $0.isQuiet) })
    else { return nil }
    pool.idleCount -= 1
    return idle.remove(at: index).openStream()
  }

  func admit(_ pending: PendingConnection) {
    if mayMultiplex, dialCount > 0 { waiting.append(pending) } else { dial(for: pending) }
  }

  func add(_ connection: any OutgoingConnection) {
    connection.observer = self
    connectionCount += 1
    mayMultiplex = connection is HTTP2OutgoingConnection
    if let connection = connection as? HTTP2OutgoingConnection { multiplexed.append(connection) }
    if isRetired, mayMultiplex { connection.retire() }
  }

  /// After a failure each waiting request makes its own attempt, all at once, so that their time limits don't add up.
  func dialEnded(failed: Bool) {
    dialCount -= 1
    let released = waiting
    waiting = []
    for pending in released where pending.isWanted && !offerStream(to: pending) {
      if failed { dial(for: pending) } else { admit(pending) }
    }
    forgetIfUnused()
  }

  func retire() {
    isRetired = true
    for connection in idle { connection.retire() }
    for connection in multiplexed { connection.retire() }
  }

  func connectionHasRoom(_ connection: HTTP1OutgoingConnection) {
    guard !isRetired, pool.idleCount < pool.limits.idleConnections else { return connection.retire() }
    idle.append(connection)
    pool.idleCount += 1
  }

  func connectionHasRoom(_ connection: HTTP2OutgoingConnection) {
    while connection.hasRoom, let next = waiting.popFirst() {
      guard next.isWanted, !offerStream(to: next) else { continue }
      return waiting.append(next)
    }
  }

  func connectionClosed(_ connection: any OutgoingConnection) {
    if let index = idle.firstIndex(where: { $0 === connection }) {
      idle.remove(at: index)
      pool.idleCount -= 1
    }
    multiplexed.removeAll { $0 === connection }
    connectionCount -= 1
    forgetIfUnused()
  }

  private func dial(for pending: PendingConnection) {
    dialCount += 1
    pending.startDial()
  }

  private func offerStream(to pending: PendingConnection) -> Bool {
    guard let stream = reuse(at: pending.addresses, canRepeat: false) else { return false }
    pending.takeShared(stream)
    return true
  }

  private func forgetIfUnused() {
    if connectionCount == 0, dialCount == 0 { pool.forget(self) }
  }
}
