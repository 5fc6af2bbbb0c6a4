package import SallyportWire

/// What a client must know of the rules to send a request the right way. As among the rules, the most specific host
/// decides alone. It grants nothing: the gateway still judges all that reaches it.
package struct ClientRoutes: Sendable {
  package enum RouteMode: String, Codable, Sendable {
    /// Through the gateway, with the client's own TLS.
    case tunnel
    /// As a request that the gateway makes, so that it can sign the user on.
    case forward
    /// Around the gateway.
    case direct
  }

  package struct Entry: Codable, Equatable, Sendable {
    package let host: String
    /// Nil for all.
    package let ports: [ClosedRange<UInt16>]?
    package let way: RouteMode
  }

  private let table: HostTable<[Entry]>

  package init(_ entries: [Entry]) {
    let byHost = Dictionary(grouping: entries, by: \.host)
    table = HostTable(byHost.compactMap { host, entries in HostPattern(host).map { ($0, entries) } })
  }

  package func way(to target: Endpoint) -> RouteMode {
    table.bestMatch(for: target.host)?.first { $0.ports?.contains { $0.contains(target.port) } ?? true }?.way ?? .tunnel
  }
}

/// The signposts of one configuration: servers with `identity`, hosts in `direct`, and the exceptions beneath either.
package struct ClientRoutePlan: Sendable {
  private let signOnRules: [Rule]
  private let others: [ClientRoutes.Entry]

  package init(accessList: AccessList, direct: [HostPattern]) {
    let direct = direct.filter { !accessList.deniesAll(of: $0) }
    let directHosts = Set(direct)
    signOnRules = accessList.rules.filter { $0.signOn != .none && !directHosts.contains($0.host) }
    let beneathDirect = HostTable(direct.map { ($0, ()) })
    let beneathSignOn = HostTable(signOnRules.map { ($0.host, ()) })
    let exceptions =
      accessList.rules.map(\.host).filter { beneathDirect.covers($0) || beneathSignOn.coversFromAbove($0) }
      + accessList.deniedHosts.filter(beneathDirect.covers)
    others =
      direct.map { ClientRoutes.Entry(host: $0.description, ports: nil, way: .direct) }
      + Set(exceptions).subtracting(directHosts).map(\.description).sorted().map {
        ClientRoutes.Entry(host: $0, ports: nil, way: .tunnel)
      }
  }

  package func entries(for identity: Identity) -> [ClientRoutes.Entry] {
    let open = signOnRules.filter { $0.audience.includes(identity) || !$0.isEnforced }
    return open.map { ClientRoutes.Entry(host: $0.label, ports: $0.ports, way: .forward) } + others
  }
}
