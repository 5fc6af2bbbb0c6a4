import SallyportPolicy
import SallyportWire

extension AccessList {
  /// Reads `servers` and `deny`.
  convenience init(top: Section, in context: Context) throws(Fault) {
    guard let servers = top.written("servers") else {
      throw top.missing("servers", example: "[{host: wiki.corp.example, allow: [group:staff]}]")
    }
    let entries = servers.items
    if entries.isEmpty {
      context.warn(servers.fault("none is listed, so every request is refused", fix: "add one with `host` and `allow`"))
    }
    let rules = try entries.map(Rule.read)
    try Self.refuseSharedPorts(among: rules, writtenAt: entries)
    try self.init(rules: rules, deny: top.optional("deny").items.map { item throws(Fault) in try item.hostPattern() })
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
          let (earlier, later) = (min(claim.index, furthest.index), max(claim.index, furthest.index))
          throw entries[later].fault(
            "port \(claim.ports.lowerBound) of \(rules[later].host) is already listed on line \(entries[earlier].line)",
            fix: "join the two `allow` lists in one entry, or give the entries different ports")
        }
        if claim.ports.upperBound > furthest.ports.upperBound { furthest = claim }
      }
    }
  }
}

extension Rule {
  fileprivate static func read(_ setting: Setting) throws(Fault) -> Rule {
    let section = try setting.section(
      keys: ["host", "ports", "allow", "enforce", "tls", "protocol", "networks", "identity"],
      unsupported: ["cluster", "via"])
    try section["tls"]?.expect("optional", unsupported: ["required", "upgrade"])
    try section["identity"]?.expect("none", unsupported: ["assertion", "kerberos"])
    let protocolName = try section["protocol"]?.keyword(among: ["auto"] + HTTPProtocol.allCases.map(\.rawValue))
    return try Rule(
      host: section.required("host", example: "wiki.corp.example").hostPattern(),
      ports: section["ports"]?.nonEmptyItems().map { item throws(Fault) in try item.portRange() } ?? defaultPorts,
      audience: Audience(setting: section.required("allow", example: "[group:staff]")),
      isEnforced: section["enforce"]?.flag() ?? true,
      httpProtocol: protocolName.flatMap(HTTPProtocol.init(rawValue:)),
      networks: section["networks"]?.nonEmptyItems().map { item throws(Fault) in try item.addressRange() } ?? [])
  }
}

extension Setting {
  fileprivate func expect(_ supported: String, unsupported: [String]) throws(Fault) {
    let word = try keyword()
    if unsupported.contains(word) {
      throw fault("\(word.quoted) is not supported by this version", fix: "write \(supported), or remove the key")
    }
    _ = try keyword(among: [supported])
  }
}
