import SallyportCrypto
import SallyportPolicy
import SallyportWire

/// The `servers` section: the rules for what may be reached.
struct ServersSection {
  private static let maxRiskWarnings = 20

  let rules: [Rule]
  let credentials: [ObjectIdentifier: CertifiedKey]
  private let entries: [Setting]

  init(top: Section, in context: LoadContext) throws(Diagnostic) {
    guard let servers = top.written("servers") else {
      throw top.missing("servers", example: "[{host: wiki.corp.example, allow: [group:staff]}]")
    }
    entries = servers.items
    if entries.isEmpty {
      context.warn(
        servers.diagnostic("none is listed, so every request is refused", fix: "add one with `host` and `allow`"))
    }
    let read = try entries.map { entry throws(Diagnostic) in
      try ServerEntry(setting: entry, hasKerberos: top["kerberos"] != nil, in: context)
    }
    rules = read.map(\.rule)
    Self.warnOfSplitUpgrades(among: read, writtenAt: entries, in: context)
    credentials = read.reduce(into: [:]) { $0[ObjectIdentifier($1.rule)] = $1.credential }
    try Self.refuseSharedPorts(among: rules, writtenAt: entries)
  }

  func warn(of risks: RuleRisks, in context: LoadContext) {
    let found = risks.first(Self.maxRiskWarnings + 1)
    guard !found.isEmpty else { return }
    let entryOf = Dictionary(uniqueKeysWithValues: zip(rules.map(ObjectIdentifier.init), entries))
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
  private static func warnOfSplitUpgrades(
    among read: [ServerEntry], writtenAt entries: [Setting], in context: LoadContext
  ) {
    let upgrading = read.indices.filter {
      read[$0].rule.tlsMode == .upgrade && read[$0].rule.opens(port: 80) && !read[$0].rule.opens(port: 443)
    }
    guard !upgrading.isEmpty else { return }
    let secureHosts = Set(read.lazy.map(\.rule).filter { $0.opens(port: 443) }.map(\.host))
    for index in upgrading where secureHosts.contains(read[index].rule.host) {
      context.warn(
        entries[index].diagnostic(
          "requests that are upgraded from port 80 connect as the entry for port 443 says",
          fix: "list both ports in one entry"))
    }
  }

  /// Throws if two entries for one host share a port, since their order would then decide who gets in.
  private static func refuseSharedPorts(among rules: [Rule], writtenAt entries: [Setting]) throws(Diagnostic) {
    let sameHostGroups = Dictionary(grouping: rules.indices) { rules[$0].host }.values.filter { $0.count > 1 }
    for indices in sameHostGroups.sorted(by: { $0[0] < $1[0] }) {
      let claims = indices.flatMap { index in rules[index].ports.map { (ports: $0, index: index) } }
        .sorted { $0.ports.lowerBound < $1.ports.lowerBound }
      guard var furthest = claims.first else { continue }
      for claim in claims {
        if claim.index != furthest.index, claim.ports.overlaps(furthest.ports) {
          let earlier = min(claim.index, furthest.index)
          let later = max(claim.index, furthest.index)
          throw entries[later].diagnostic(
            "port \(claim.ports.lowerBound) of \(rules[later].host) is already listed on line \(entries[earlier].line)",
            fix: "join the two `allow` lists in one entry, or give the entries different ports")
        }
        if claim.ports.upperBound > furthest.ports.upperBound { furthest = claim }
      }
    }
  }
}
