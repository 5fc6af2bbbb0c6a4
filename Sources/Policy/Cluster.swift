package import SallyportWire

/// A group of servers that can replace one another.
package struct Cluster: Equatable, Sendable {
  package struct Member: Equatable, Sendable {
    package let host: Host
    /// The member's port, or nil to use the target's.
    package let port: UInt16?
    /// The member's priority. Lower numbers are tried first.
    package let priority: Int

    package init(host: Host, port: UInt16? = nil, priority: Int = 1) {
      self.host = host
      self.port = port
      self.priority = priority
    }
  }

  /// The members of each priority, best first.
  private let tiers: [[Member]]

  package init(_ members: [Member]) {
    tiers = Dictionary(grouping: members, by: \.priority).sorted { $0.key < $1.key }.map(\.value)
  }

  package var members: [Member] { Array(tiers.joined()) }

  /// Returns the members in the order in which to try them: by priority, and at random within one. Those that are set
  /// aside come last rather than not at all, so that a cluster which was wholly down serves again as soon as a member
  /// is back.
  package func failoverOrder(
    defaultPort: UInt16, using random: inout some RandomNumberGenerator, isSetAside: (Endpoint) -> Bool
  ) -> [Endpoint] {
    let all = tiers.flatMap { $0.shuffled(using: &random) }.map { Endpoint($0.host, port: $0.port ?? defaultPort) }
    return all.filter { !isSetAside($0) } + all.filter(isSetAside)
  }
}
