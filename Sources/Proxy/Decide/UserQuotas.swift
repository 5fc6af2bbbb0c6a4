import SallyportPolicy
import SallyportTransport
import SallyportWire

/// What each user has in use, over all workers. It counts by user, so that more devices or tokens bring no more quota.
final class UserQuotas: Sendable {
  private struct Usage {
    var tunnels = 0
    var requests = RateMeter()
    var bytes = RateMeter()
  }

  private struct Table {
    var byUser: [String: Usage] = [:]
    var sizeAtNextSweep = 1024
  }

  private let table = Locked(Table())

  func admitRequest(of identity: Identity, perSecond rate: Int, at now: Instant) -> Bool {
    withUsage(of: identity) { $0.requests.admit(perSecond: rate, at: now) }
  }

  /// Counts bytes, and returns how long the identity must wait before more may move.
  func charge(bytes: Int, to identity: Identity, perSecond rate: Int) -> Interval? {
    withUsage(of: identity) { $0.bytes.charge(bytes, perSecond: rate, at: .now) }
  }

  func openTunnel(for identity: Identity, upTo limit: Int) -> Bool {
    withUsage(of: identity) { usage in
      guard usage.tunnels < limit else { return false }
      usage.tunnels += 1
      return true
    }
  }

  /// Stops counting a tunnel. Pass the identity for which it was opened, since its user may have been renamed meanwhile.
  func closeTunnel(of identity: Identity) {
    withUsage(of: identity) { $0.tunnels -= 1 }
  }

  private func withUsage<Result>(of identity: Identity, _ body: (inout Usage) -> Result) -> Result {
    table.withLock { table in
      if table.byUser.count >= table.sizeAtNextSweep {
        let now = Instant.now
        table.byUser = table.byUser.filter {
          $1.tunnels > 0 || !$1.requests.isFullyRefilled(at: now) || !$1.bytes.isFullyRefilled(at: now)
        }
        table.sizeAtNextSweep = 1024 + 2 * table.byUser.count
      }
      return body(&table.byUser[identity.user, default: Usage()])
    }
  }
}
