import SallyportCrypto
import SallyportPolicy
import SallyportWire

/// The `servers` section: the rules for what may be reached.
struct ServersSection {
  private static let maxRiskWarnings = 20

  let entries: [ServerEntry]
  let rules: [Rule]

  init(top: Section, in context: LoadContext) throws(Diagnostic) {
    guard let servers = top.written("servers") else {
      throw top.missing("servers", example: "[{host: wiki.corp.example, allow: [group:staff]}]")
    }
    if servers.items.isEmpty {
      context.warn(
        servers.diagnostic("none is listed, so every request is refused", fix: "add one with `host` and `allow`"))
    }
    entries = try servers.items.map { entry throws(Diagnostic) in
      try ServerEntry(setting: entry, hasKerberos: top["kerberos"] != nil, in: context)
    }
    rules = entries.map(\.rule)
    Self.warnOfSplitUpgrades(among: entries, in: context)
    for transport in TransportProtocol.allCases {
      try Self.refuseSharedPorts(of: transport, among: rules, writtenAt: servers.items)
    }
  }

  /// Returns a credential of each entry that has it, by the `ObjectIdentifier` of the entry's rule.
  func credentials(_ credential: (ServerEntry) -> CertifiedKey?) -> [ObjectIdentifier: CertifiedKey] {
    entries.reduce(into: [:]) { $0[ObjectIdentifier($1.rule)] = credential($1) }
  }

  /// Throws if visitors could not sign in, or if a host is published twice.
  func checkPublications(hasProvider: Bool) throws(Diagnostic) {
    var lines: [HostPattern: Int] = [:]
    for entry in entries where entry.rule.publication != nil {
      guard hasProvider else {
        throw entry.setting.diagnostic("visitors to \(entry.rule.label) can't sign in", fix: "add `directory.oidc`")
      }
      guard let earlier = lines.updateValue(entry.setting.line, forKey: entry.rule.host) else { continue }
      throw entry.setting.diagnostic(
        "\(entry.rule.label) is already published on line \(earlier)", fix: "publish only one port of a host")
    }
  }

  func warn(of risks: RuleRisks, in context: LoadContext) {
    let found = risks.first(Self.maxRiskWarnings + 1)
    guard !found.isEmpty else { return }
    let entryOf = Dictionary(uniqueKeysWithValues: entries.map { (ObjectIdentifier($0.rule), $0.setting) })
    for risk in found.prefix(Self.maxRiskWarnings) {
      guard let entry = entryOf[ObjectIdentifier(risk.rule)] else { continue }
      context.warn(entry.diagnostic(risk.problem, fix: risk.fix))
    }
    if found.count > Self.maxRiskWarnings {
      context.warn(
        Diagnostic(line: nil, problem: "more entries of servers are risky", fix: "mend these to see the rest"))
    }
  }

  /// Warns if a host's ports 80 and 443 are in different entries and the first upgrades. An upgraded request goes to
  /// port 443, so it connects as the entry for that port says.
  private static func warnOfSplitUpgrades(among entries: [ServerEntry], in context: LoadContext) {
    let upgrading = entries.filter {
      $0.rule.tlsMode == .upgrade && $0.rule.opens(port: 80) && !$0.rule.opens(port: 443)
    }
    guard !upgrading.isEmpty else { return }
    let secureHosts = Set(entries.lazy.map(\.rule).filter { $0.opens(port: 443) }.map(\.host))
    for entry in upgrading where secureHosts.contains(entry.rule.host) {
      context.warn(
        entry.setting.diagnostic(
          "requests that are upgraded from port 80 connect as the entry for port 443 says",
          fix: "list both ports in one entry"))
    }
  }

  /// Throws if two entries for one host share a port, since their order would then decide who gets in.
  private static func refuseSharedPorts(
    of transport: TransportProtocol, among rules: [Rule], writtenAt entries: [Setting]
  ) throws(Diagnostic) {
    let sameHostGroups = Dictionary(grouping: rules.indices) { rules[$0].host }.values.filter { $0.count > 1 }
    for indices in sameHostGroups.sorted(by: { $0[0] < $1[0] }) {
      let claims = indices.flatMap { index in rules[index].ports(of: transport).map { (ports: $0, index: index) } }
        .sorted { $0.ports.lowerBound < $1.ports.lowerBound }
      guard var furthest = claims.first else { continue }
      for claim in claims {
        if claim.index != furthest.index, claim.ports.overlaps(furthest.ports) {
          let earlier = min(claim.index, furthest.index)
          let later = max(claim.index, furthest.index)
          throw entries[later].diagnostic(
            "\(transport.portNoun) \(claim.ports.lowerBound) of \(rules[later].host) is already listed on line "
              + "\(entries[earlier].line)",
            fix: "join the two `allow` lists in one entry, or give the entries different ports")
        }
        if claim.ports.upperBound > furthest.ports.upperBound { furthest = claim }
      }
    }
  }
}
