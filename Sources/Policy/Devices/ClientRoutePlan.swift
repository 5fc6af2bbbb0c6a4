import SallyportWire

/// The source of one configuration's `ClientRoutes`: servers with `identity` or `terminate`, hosts in `direct`, and
/// the exceptions beneath either. A short name that stands for one listed server takes that server's route.
package struct ClientRoutePlan: Sendable {
  private let accessList: AccessList
  private let forwardedRules: [Rule]
  private let commonEntries: [ClientRoutes.Entry]

  package init(accessList: AccessList, direct: [HostPattern]) {
    self.accessList = accessList
    let direct = direct.filter { !accessList.deniesAll(of: $0) }
    let directHosts = Set(direct)
    forwardedRules = accessList.rules.filter {
      ($0.signOn != .none || $0.isTerminated) && !directHosts.contains($0.host)
    }
    let beneathDirect = HostTable(direct.map { ($0, ()) })
    let beneathForwarded = HostTable(forwardedRules.map { ($0.host, ()) })
    let beneathTermination = HostTable(forwardedRules.filter(\.isTerminated).map { ($0.host, ()) })
    let sealed = accessList.sealedHosts.map(HostPattern.exact).filter(beneathTermination.covers)
    let exceptions =
      accessList.rules.map(\.host).filter { beneathDirect.covers($0) || beneathForwarded.coversWithWiderPattern($0) }
      + accessList.deniedHosts.filter(beneathDirect.covers) + sealed
    let shortNames = (accessList.rules.map(\.host) + accessList.deniedHosts).compactMap(accessList.shortName)
      .filter(beneathDirect.covers)
    commonEntries =
      direct.map { ClientRoutes.Entry(host: $0.description, ports: nil, way: .direct) }
      + Set(exceptions + shortNames).subtracting(directHosts).map(\.description).sorted().map {
        ClientRoutes.Entry(host: $0, ports: nil, way: .tunnel)
      }
  }

  package func entries(for identity: Identity) -> [ClientRoutes.Entry] {
    let open = forwardedRules.filter { $0.names(identity) || !$0.isEnforced }
    let forwarded = open.flatMap { rule in
      accessList.hosts(of: rule).map { ClientRoutes.Entry(host: $0.description, ports: rule.ports, way: .forward) }
    }
    return forwarded + commonEntries
  }
}
