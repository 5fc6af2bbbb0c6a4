import SallyportWire

/// One server's connections, and the dials that wait for room among them. It does no I/O, and `ServerLimits` locks it.
final class ServerUse {
  /// The fewest open connections with which a refusal means that the server is full, and not that it is down.
  private static let fewestWhenFull = 5
  /// How long a learnt limit stands before it starts to rise, and the time between its rises.
  private static let holdTime: Interval = .seconds(2)
  private static let riseInterval: Interval = .milliseconds(300)
  /// The tunnels that one user may have whatever part of `max_connections` that is.
  private static let guaranteedTunnels = 8

  /// A limit that the server's refusals have shown.
  private struct LearntLimit {
    var limit: Int
    var risesAt: Instant
    /// The users who have been refused. It binds only those, since a request can also make a server close on purpose.
    var users: Set<String>
  }

  /// The connections that are open or being dialled, and those of them that are open.
  private(set) var count = 0
  var openCount = 0
  let waiting = FairQueue<String, LeaseRequest>()
  /// Each user's tunnels that have a connection or are in `waiting`.
  private var tunnelCounts: [String: Int] = [:]
  /// The tunnels that wait for one of their own user's to end. Tunnels can last for hours, so one user gets only three
  /// quarters of `max_connections`.
  private let tunnelsOverShare = FairQueue<String, LeaseRequest>()
  private var learnt: LearntLimit?

  var hasLearntLimit: Bool { learnt != nil }

  /// Counts a new connection and returns true, or queues the request.
  func admit(_ request: LeaseRequest) -> Bool {
    let claim = request.claim
    if claim.isTunnel {
      let share = claim.maxConnections.map { max(Self.guaranteedTunnels, $0 - $0 / 4) } ?? .max
      request.isOverShare = tunnelCounts[claim.user, default: 0] >= share
      guard !request.isOverShare else {
        request.place = tunnelsOverShare.append(request, of: claim.user)
        return false
      }
      tunnelCounts[claim.user, default: 0] += 1
    }
    let limit = limit(for: claim)
    guard limit == .max || (count < limit && waiting.isEmpty) else {
      request.place = waiting.append(request, of: claim.user)
      return false
    }
    count += 1
    return true
  }

  /// Takes the next request that there is room for, and counts its connection.
  func admitNext() -> LeaseRequest? {
    guard let next = waiting.first, count < limit(for: next.claim) else { return nil }
    count += 1
    return waiting.popFirst()
  }

  func withdraw(_ request: LeaseRequest) {
    if request.isOverShare {
      tunnelsOverShare.remove(at: request.place)
    } else if waiting.remove(at: request.place) {
      passOnTunnelShare(of: request.claim)
    }
  }

  func release(_ claim: ConnectionClaim) {
    count -= 1
    passOnTunnelShare(of: claim)
  }

  /// Takes note that the server has turned a user's new connection away, and returns whether that is because it is
  /// full.
  func noteRefusal(of user: String) -> Bool {
    guard openCount >= Self.fewestWhenFull else {
      learnt = nil
      return false
    }
    var updated = learnt.take() ?? LearntLimit(limit: .max, risesAt: .never, users: [])
    updated.limit = min(updated.limit, openCount * 7 / 8)
    updated.risesAt = .now + Self.holdTime
    updated.users.insert(user)
    learnt = updated
    return true
  }

  /// Raises the learnt limit if that is due, or forgets it if it is far above the use. Only trying shows whether the
  /// server takes more by now.
  func raiseLearntLimit() {
    guard let limit = learnt?.limit, learnt?.risesAt ?? .never <= .now else { return }
    learnt?.limit += max(1, limit / 8)
    learnt?.risesAt = .now + Self.riseInterval
    if limit > 2 * count { learnt = nil }
  }

  private func limit(for claim: ConnectionClaim) -> Int {
    let learntLimit = learnt?.users.contains(claim.user) == true ? learnt?.limit : nil
    return min(claim.maxConnections ?? .max, learntLimit ?? .max)
  }

  private func passOnTunnelShare(of claim: ConnectionClaim) {
    guard claim.isTunnel else { return }
    guard let next = tunnelsOverShare.popFirst(of: claim.user) else { return tunnelCounts.decrement(claim.user) }
    next.isOverShare = false
    next.place = waiting.append(next, of: claim.user)
  }
}
