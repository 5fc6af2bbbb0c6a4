import SallyportTransport
import SallyportWire

/// Counts the connections from devices, over all workers.
final class ConnectionQuota: Sendable {
  /// Named as in the configuration.
  enum Limit: String, CaseIterable {
    case total = "connections"
    case perAddress = "connections_per_address"
  }

  private let counts: Locked<(total: Int, byAddress: [IPAddress: Int])> = Locked((0, [:]))

  var openCount: Int { counts.withLock { $0.total } }

  /// Counts a connection, unless there are `limit` already.
  func admit(upTo limit: Int) -> Bool {
    counts.withLock { counts in
      guard counts.total < limit else { return false }
      counts.total += 1
      return true
    }
  }

  /// Counts an admitted connection against its client's address, which a load balancer tells only later.
  func attribute(to address: IPAddress, upTo limit: Int) -> Bool {
    counts.withLock { counts in
      guard counts.byAddress[address, default: 0] < limit else { return false }
      counts.byAddress[address, default: 0] += 1
      return true
    }
  }

  func release(attributedTo address: IPAddress?) {
    counts.withLock { counts in
      counts.total -= 1
      if let address { counts.byAddress[address] = counts.byAddress[address].flatMap { $0 > 1 ? $0 - 1 : nil } }
    }
  }
}
