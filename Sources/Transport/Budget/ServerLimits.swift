package import SallyportWire
import Synchronization

/// Counts the connections to each server over all workers, and queues the dials that would exceed its limit.
///
/// A limit is a rule's `max_connections`, or is learnt when a server that has many connections turns another away.
package final class ServerLimits: Sendable {
  /// How much longer another pool's request must have waited, for a busy pool to give up a connection to it.
  private static let handOverLag: Interval = .milliseconds(250)

  private struct State {
    /// The servers that have a connection.
    var uses: [Endpoint: ServerUse] = [:]
    /// Those for which a dial waits, and those that have a learnt limit.
    var full: Set<Endpoint> = []
    var learnt: Set<Endpoint> = []
  }

  private let state = Locked(State())
  /// Whether any server is full. It takes no lock, since the end of every request asks.
  private let isAnyFull = Atomic(false)

  /// The number of connections, of servers for which a dial waits, and of servers that have a learnt limit.
  package var statistics: (connections: Int, full: Int, learnt: Int) {
    state.withLock { ($0.uses.values.reduce(0) { $0 + $1.count }, $0.full.count, $0.learnt.count) }
  }

  /// The number of connections to each server for which a dial waits.
  package var connectionsOfFullServers: [Endpoint: Int] {
    state.withLock { state in Dictionary(uniqueKeysWithValues: state.full.map { ($0, state.uses[$0]?.count ?? 0) }) }
  }

  /// Counts a new connection and returns true, or queues the request until its turn comes.
  func admit(_ request: LeaseRequest) -> Bool {
    change(request.claim.server) { $0.admit(request) }
  }

  func withdraw(_ request: LeaseRequest) {
    change(request.claim.server) { $0.withdraw(request) }
  }

  func noteOpen(_ claim: ConnectionClaim) {
    state.withLock { $0.uses[claim.server]?.openCount += 1 }
  }

  func release(_ claim: ConnectionClaim, wasOpen: Bool) {
    change(claim.server) { use in
      use.release(claim)
      if wasOpen { use.openCount -= 1 }
    }
  }

  /// Whether a connection that has come free should close, to make room for a dial that waits. `rival` is when the
  /// request that would otherwise get the connection began to wait, if there is one.
  @inline(__always) func needsRoom(at server: @autoclosure () -> Endpoint, rival: @autoclosure () -> Instant?) -> Bool {
    guard isAnyFull.load(ordering: .relaxed) else { return false }
    let server = server()
    guard let since = state.withLock({ $0.uses[server]?.waiting.first?.claim.since }) else { return false }
    return rival().map { since + Self.handOverLag < $0 } ?? true
  }

  /// Takes note that a server has turned a user's new connection away, and returns whether that is because it is full.
  /// If so, that user now waits while it has nearly as many.
  package func noteRefusal(of user: String, by server: Endpoint) -> Bool {
    change(server) { $0.noteRefusal(of: user) }
  }

  package func hasLearntLimit(for server: Endpoint) -> Bool {
    state.withLock { $0.learnt.contains(server) }
  }

  package func raiseLearntLimits() {
    for server in state.withLock({ $0.learnt }) { change(server) { $0.raiseLearntLimit() } }
  }

  /// Changes a server's use under the lock, and then gives their turn to the requests that there is room for.
  private func change<Result>(_ server: Endpoint, _ body: (ServerUse) -> Result) -> Result {
    var admitted: [LeaseRequest] = []
    let result = state.withLock { state in
      let use = state.uses[server] ?? ServerUse()
      let result = body(use)
      while let request = use.admitNext() { admitted.append(request) }
      state.uses[server] = use.count > 0 ? use : nil
      if use.waiting.isEmpty { state.full.remove(server) } else { state.full.insert(server) }
      if use.hasLearntLimit, use.count > 0 { state.learnt.insert(server) } else { state.learnt.remove(server) }
      isAnyFull.store(!state.full.isEmpty, ordering: .relaxed)
      return result
    }
    for request in admitted { request.turnHasCome() }
    return result
  }
}
