import SallyportWire

/// The last addresses that DNS gave any worker for each name, for use while no server answers (RFC 8767).
package final class LastAnswers: Sendable {
  private static let sizeLimit = 16384

  private struct State {
    /// The servers that gave the answers.
    var servers: [SocketAddress] = []
    var resolutions: [String: Resolution] = [:]
    var useCount = 0
  }

  private let state = Locked(State())

  package init() {}

  /// The number of times that an answer has been used beyond its TTL.
  package var useCount: Int { state.withLock { $0.useCount } }

  /// Keeps a name's addresses. Nil erases them.
  func store(_ resolution: Resolution?, of name: String, from servers: [SocketAddress]) {
    state.withLock { state in
      if state.servers != servers { state.resolutions = [:] }
      state.servers = servers
      if state.resolutions.count >= Self.sizeLimit { state.resolutions.removeEarlierHalf(by: \.expiry) }
      state.resolutions[name] = resolution
    }
  }

  /// Returns a name's addresses, unless they expired more than `maxAge` ago or came from other servers.
  func use(_ name: String, from servers: [SocketAddress], maxAge: Interval) -> Resolution? {
    guard maxAge > .seconds(0) else { return nil }
    return state.withLock { state in
      guard state.servers == servers, let last = state.resolutions[name], .now < last.expiry + maxAge else {
        return nil
      }
      state.useCount += 1
      return Resolution(addresses: last.addresses, source: last.source)
    }
  }
}

extension Dictionary {
  /// Removes the half of the entries that expires first, so that a full table is not scanned for every new one.
  mutating func removeEarlierHalf(by expiry: (Value) -> Instant) {
    let median = values.map(expiry).sorted()[count / 2]
    self = filter { expiry($0.value) > median }
  }
}
