import SallyportWire

/// What the connection pools of all workers share: the descriptors, the servers' limits, and a way to make each other's
/// idle connections give way.
package final class ConnectionGovernor: Sendable {
  /// A pool, as other threads know it. Apart from its `idleCount`, `pool` is used only on `loop`.
  private struct Member: @unchecked Sendable {
    let loop: EventLoop
    weak var pool: ConnectionPool?
  }

  package let descriptors: DescriptorBudget
  package let servers = ServerLimits()
  private let members = Locked<[Member]>([])
  private let refusals = Locked<[DescriptorBudget.Refusal: Int]>([:])

  package init(descriptorLimit: @escaping @Sendable () -> Int, workerCount: Int) {
    descriptors = DescriptorBudget(processLimit: descriptorLimit, workerCount: workerCount)
  }

  /// The number of dials that were refused, by the name of each cause.
  package var refusedDials: [String: Int] {
    let counts = refusals.withLock { $0 }
    return Dictionary(uniqueKeysWithValues: DescriptorBudget.Refusal.allCases.map { ($0.rawValue, counts[$0] ?? 0) })
  }

  /// Whether closing all idle connections could make room for a descriptor that has been refused.
  package var canReclaimDescriptors: Bool {
    let idleCount = members.withLock { $0.reduce(0) { $0 + ($1.pool?.idleCount ?? 0) } }
    return idleCount > 0 && descriptors.usedCount - idleCount < descriptors.capacity
  }

  func countRefusedDial(_ refusal: DescriptorBudget.Refusal) {
    refusals.withLock { $0[refusal, default: 0] += 1 }
  }

  func add(_ pool: ConnectionPool) {
    members.withLock { $0.append(Member(loop: pool.loop, pool: pool)) }
  }

  /// Has every pool close idle connections, on its own loop.
  ///
  /// - Parameters:
  ///   - server: Only those to this server, or nil for all.
  ///   - time: Only those that have been idle since this `turnTime`.
  ///   - completion: Called once, on some worker's thread, when all pools are done.
  func closeIdleConnections(
    to server: Endpoint? = nil, idleSince time: UInt64 = .max, completion: @escaping @Sendable () -> Void = {}
  ) {
    let members = members.withLock { $0 }
    let remaining = Locked(members.count)
    for member in members {
      member.loop.post {
        member.pool?.closeIdleConnections(to: server, idleSince: time)
        let isLast = remaining.withLock { remaining in
          remaining -= 1
          return remaining == 0
        }
        if isLast { completion() }
      }
    }
  }
}
