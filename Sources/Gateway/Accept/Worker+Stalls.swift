import SallyportPolicy
import SallyportTransport
import SallyportWire

extension Worker {
  /// Back-pressure bounds what one stalled transfer holds, and this bounds how many a user may have. All who have not
  /// authenticated count as one user.
  func evictStalledConnections() {
    let limit = limits.stalledPerIdentity
    // Each stalled transfer holds a block, so a worker at ease need not look at its connections.
    let suspects = loop.blocks.lentCount > limit ? connections.members : unauthenticated.members
    let stalls = suspects.lazy.map { (connection: $0, count: $0.stalledCount) }.filter { $0.count > 0 }
    for ofOneUser in Dictionary(grouping: stalls, by: \.connection.firstUser).values {
      var total = ofOneUser.map(\.count).reduce(0, +)
      for (connection, count) in ofOneUser.sorted(by: { $0.count > $1.count }) where total > limit {
        connection.cutOff(for: .stalled)
        total -= count
      }
    }
  }
}
