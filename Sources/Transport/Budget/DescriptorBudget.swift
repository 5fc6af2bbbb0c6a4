package import SallyportWire

/// The descriptors that traffic may use, over all workers, and each user's and each server's share of them.
package final class DescriptorBudget: Sendable {
  /// Why no descriptor was given. Its raw value is a metric's label.
  package enum Refusal: String, CaseIterable, Error, Sendable {
    /// Only the reserve is left.
    case descriptors
    case userShare = "user_share"
    case serverShare = "server_share"
  }

  private struct Counts {
    var total = 0
    var byUser: [String: Int] = [:]
    var byServer: [Endpoint: Int] = [:]
  }

  /// Returns the process's limit on open descriptors. It is asked each time, since an operator can change it.
  package let processLimit: @Sendable () -> Int
  private let workerCount: Int
  private let counts = Locked(Counts())

  init(processLimit: @escaping @Sendable () -> Int, workerCount: Int) {
    self.processLimit = processLimit
    self.workerCount = workerCount
  }

  package var usedCount: Int { counts.withLock { $0.total } }

  /// How many descriptors traffic may use. The rest is the reserve for the admin listener, the registry, the logs, DNS
  /// and the loops themselves.
  package var capacity: Int {
    let limit = processLimit()
    let reserve = 32 + 8 * workerCount + limit / 64
    return limit - min(reserve, limit / 2)
  }

  /// Takes descriptors, within the shares of the user and the server if those are known.
  package func take(_ count: Int = 1, for user: String? = nil, at server: Endpoint? = nil) throws(Refusal) {
    let capacity = capacity
    let result: Result<Void, Refusal> = counts.withLock { counts in
      let free = capacity - counts.total
      guard free >= count else { return .failure(.descriptors) }
      if let user, !FairShare.admits(held: counts.byUser[user] ?? 0, free: free) { return .failure(.userShare) }
      if let server, !FairShare.admits(held: counts.byServer[server] ?? 0, free: free) { return .failure(.serverShare) }
      counts.total += count
      if let user { counts.byUser[user, default: 0] += count }
      if let server { counts.byServer[server, default: 0] += count }
      return .success(())
    }
    try result.get()
  }

  /// Counts a descriptor against its user, who was not known when it was taken.
  package func attribute(to user: String) {
    counts.withLock { $0.byUser[user, default: 0] += 1 }
  }

  /// Whether the user's latest descriptor was within their share. `otherRoom` is what some lower limit has left.
  package func isWithinShare(_ user: String, otherRoom: Int) -> Bool {
    let capacity = capacity
    return counts.withLock { counts in
      let free = max(0, min(capacity - counts.total, otherRoom))
      return FairShare.admits(held: counts.byUser[user, default: 0] - 1, free: free + 1)
    }
  }

  package func giveBack(_ count: Int = 1, of user: String? = nil, at server: Endpoint? = nil) {
    counts.withLock { counts in
      counts.total -= count
      if let user { counts.byUser.decrement(user, by: count) }
      if let server { counts.byServer.decrement(server, by: count) }
    }
  }
}
