import SallyportCrypto
import SallyportPolicy
import SallyportWire

/// `servers`: what may be reached.
struct Servers {
  private static let mostRisks = 20

  let rules: [Rule]
  let credentials: [ObjectIdentifier: Credential]
  private let entries: [Setting]

  init(top: Section, in context: Context) throws(Fault) {
    guard let servers = top.written("servers") else {
      throw top.missing("servers", example: "[{host: wiki.corp.example, allow: [group:staff]}]")
    }
    entries = servers.items
    if entries.isEmpty {
      context.warn(servers.fault("none is listed, so every request is refused", fix: "add one with `host` and `allow`"))
    }
    let read = try entries.map { entry throws(Fault) in
      try ServerEntry(setting: entry, hasKerberos: top["kerberos"] != nil, in: context)
    }
    rules = read.map(\.rule)
    Self.warnOfSplitUpgrades(among: read, writtenAt: entries, in: context)
    credentials = read.reduce(into: [:]) { $0[ObjectIdentifier($1.rule)] = $1.credential }
    try Self.refuseSharedPorts(among: rules, writtenAt: entries)
  }

  func warn(of risks: RuleRisks, in context: Context) {
    let found = risks.first(Self.mostRisks + 1)
    guard !found.isEmpty else { return }
    let entryOf = Dictionary(uniqueKeysWithValues: zip(rules.map(ObjectIdentifier.init), entries))
    for risk in found.prefix(Self.mostRisks) {
      guard let entry = entryOf[ObjectIdentifier(risk.rule)] else { continue }
      context.warn(entry.fault(risk.problem, fix: risk.fix))
    }
    if found.count > Self.mostRisks {
      context.warn(Fault(line: nil, problem: "more entries of servers are risky", fix: "mend these to see the rest"))
    }
  }

  /// An upgraded request goes to port 443, so it connects as the entry for that port says.
  private static func warnOfSplitUpgrades(among read: [ServerEntry], writtenAt entries: [Setting], in context: Context)
  {
    let upgrading = read.indices.filter {
      read[$0].rule.tlsMode == .upgrade && read[$0].rule.opens(port: 80) && !read[$0].rule.opens(port: 443)
    }
    guard !upgrading.isEmpty else { return }
    let secureHosts = Set(read.lazy.map(\.rule).filter { $0.opens(port: 443) }.map(\.host))
    for index in upgrading where secureHosts.contains(read[index].rule.host) {
      context.warn(
        entries[index].fault(
          "requests that are upgraded from port 80 connect as the entry for port 443 says",
          fix: "list both ports in one entry"))
    }
  }

  /// Were two entries to claim one port, their order would decide who gets in.
  private static func refuseSharedPorts(among rules: [Rule], writtenAt entries: [Setting]) throws(Fault) {
    let rivals = Dictionary(grouping: rules.indices) { rules[$0].host }.values.filter { $0.count > 1 }
    for indices in rivals.sorted(by: { $0[0] < $1[0] }) {
      let claims = indices.flatMap { index in rules[index].ports.map { (ports: $0, index: index) } }
        .sorted { $0.ports.lowerBound < $1.ports.lowerBound }
      guard var furthest = claims.first else { continue }
      for claim in claims {
        if claim.index != furthest.index, claim.ports.overlaps(furthest.ports) {
          let earlier = min(claim.index, furthest.index)
          let later = max(claim.index, furthest.index)
          throw entries[later].fault(
            "port \(claim.ports.lowerBound) of \(rules[later].host) is already listed on line \(entries[earlier].line)",
            fix: "join the two `allow` lists in one entry, or give the entries different ports")
        }
        if claim.ports.upperBound > furthest.ports.upperBound { furthest = claim }
      }
    }
  }
}
