import SallyportTransport
import SallyportWire

/// Counts the connections from devices, over all workers.
final class ConnectionQuota: Sendable {
  /// Named as in the configuration.
  enum Limit: String, CaseIterable {
    case total = "connections"
    case perAddress = "connections_per_address"
  }

  private let total: Int
  private let perAddress: Int
  private let counts: Locked<(total: Int, byAddress: [IPAddress: Int])> = Locked((0, [:]))

  init(total: Int, perAddress: Int) {
    self.total = total
    self.perAddress = perAddress
  }

  var openCount: Int { counts.withLock { $0.total } }

  /// Counts a connection, or says which limit it would pass.
  func admit(_ address: IPAddress) -> Limit? {
    counts.withLock { counts in
      guard counts.total < total else { return .total }
      guard counts.byAddress[address, default: 0] < perAddress else { return .perAddress }
      counts.total += 1
      counts.byAddress[address, default: 0] += 1
      return nil
    }
  }

  func release(_ address: IPAddress) {
    counts.withLock { counts in
      counts.total -= 1
      counts.byAddress[address] = counts.byAddress[address].flatMap { $0 > 1 ? $0 - 1 : nil }
    }
  }
}
