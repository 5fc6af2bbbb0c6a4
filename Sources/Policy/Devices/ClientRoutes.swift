package import SallyportWire

/// The table by which a client chooses how to send a request. As among the rules, the most specific host decides alone.
/// It grants nothing, since the gateway still authorizes all that reaches it.
package struct ClientRoutes: Sendable {
  package enum RouteMode: String, Codable, Sendable {
    /// Through the gateway, with the client's own TLS.
    case tunnel
    /// As a request that the gateway makes, so that it can sign the user on.
    case forward
    /// Around the gateway.
    case direct
  }

  /// The mode for one host pattern. Its members' names are keys in the device protocol.
  package struct Entry: Codable, Equatable, Sendable {
    package let host: String
    /// The ports to which the entry applies, or nil for all ports.
    package let ports: [ClosedRange<UInt16>]?
    package let way: RouteMode

    package init(host: String, ports: [ClosedRange<UInt16>]?, way: RouteMode) {
      self.host = host
      self.ports = ports
      self.way = way
    }
  }

  private let table: HostTable<[Entry]>

  package init(_ entries: [Entry]) {
    let byHost = Dictionary(grouping: entries, by: \.host)
    table = HostTable(byHost.compactMap { host, entries in HostPattern(host).map { ($0, entries) } })
  }

  package func mode(for target: Endpoint) -> RouteMode {
    let entries = table.bestMatch(for: target.host) ?? []
    let match = entries.first { entry in entry.ports?.contains { $0.contains(target.port) } ?? true }
    return match?.way ?? .tunnel
  }
}
