import SallyportPolicy
import SallyportTransport
package import SallyportWire

/// Counts the connections from devices, over all workers.
package final class ConnectionQuota: Sendable {
  /// A limit that can refuse a connection. Its raw value is a metric's label, and its name in `limits` if it has one.
  package enum Limit: String, CaseIterable, Error {
    case total = "connections"
    case perAddress = "connections_per_address"
    case unauthenticatedPerAddress = "unauthenticated_per_address"
    case handshakesPerAddress = "handshakes_per_address"
    case descriptors, memory
  }

  /// A user at an address. Those who have not authenticated count as one.
  private struct Client: Hashable {
    let host: IPRange
    let user: String?
  }

  private struct Counts {
    var total = 0
    var byAddress: [IPAddress: Int] = [:]
    var unauthenticatedByHost: [IPRange: Int] = [:]
    var handshakes = AttemptLimiter<IPRange>()
    var refusals = AttemptLimiter<Client>()
  }

  private let counts = Locked(Counts())

  package var openCount: Int { counts.withLock { $0.total } }

  /// Counts a connection, unless there are `limit` already.
  func admit(upTo limit: Int) -> Bool {
    counts.withLock { counts in
      guard counts.total < limit else { return false }
      counts.total += 1
      return true
    }
  }

  /// Counts an admitted connection against its client's address, which a load balancer reveals only later. Returns the
  /// limit that forbids it, if one does.
  func attribute(to address: IPAddress, within limits: Limits) -> Limit? {
    let host = IPRange(ofHostAt: address)
    let now = Instant.now
    return counts.withLock { counts in
      guard counts.byAddress[address, default: 0] < limits.connectionsPerAddress else { return .perAddress }
      guard counts.unauthenticatedByHost[host, default: 0] < limits.unauthenticatedPerAddress else {
        return .unauthenticatedPerAddress
      }
      guard counts.handshakes.admits(host, perMinute: limits.handshakesPerAddress, at: now) else {
        return .handshakesPerAddress
      }
      counts.handshakes.count(host, perMinute: limits.handshakesPerAddress, at: now)
      counts.byAddress[address, default: 0] += 1
      counts.unauthenticatedByHost[host, default: 0] += 1
      return nil
    }
  }

  /// Counts a refused request, unless its sender is over the limit on those.
  func admitRefusal(of user: String?, at address: IPAddress, within limits: Limits) -> Bool {
    let client = Client(host: IPRange(ofHostAt: address), user: user)
    let now = Instant.now
    return counts.withLock { counts in
      guard counts.refusals.admits(client, perMinute: limits.refusalsPerAddress, at: now) else { return false }
      counts.refusals.count(client, perMinute: limits.refusalsPerAddress, at: now)
      return true
    }
  }

  func countUnauthenticated(at address: IPAddress) {
    counts.withLock { $0.unauthenticatedByHost[IPRange(ofHostAt: address), default: 0] += 1 }
  }

  func releaseUnauthenticated(at address: IPAddress) {
    counts.withLock { $0.unauthenticatedByHost.decrement(IPRange(ofHostAt: address)) }
  }

  func release(attributedTo address: IPAddress?) {
    counts.withLock { counts in
      counts.total -= 1
      if let address { counts.byAddress.decrement(address) }
    }
  }
}

extension IPRange {
  /// Makes the range that counts as one host. A host commonly has a whole IPv6 /64.
  package init(ofHostAt address: IPAddress) {
    self.init(around: address, prefixLength: address.isV4 ? 128 : 64)
  }
}
