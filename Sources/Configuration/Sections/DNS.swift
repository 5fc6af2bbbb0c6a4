package import SallyportWire

extension Configuration {
  /// The `dns` section.
  package struct DNS: Equatable, Sendable {
    /// The name servers. Empty means the system's.
    package let servers: [SocketAddress]
    /// Static addresses by normalised name: the system's hosts file, overlaid by `dns.hosts`.
    package let hosts: [String: [IPAddress]]
    /// The domains that complete a short name, in the order of preference.
    package internal(set) var search: [String] = []
    /// How long beyond its TTL a name's last answer serves while no name server answers.
    package let stale: Interval
  }
}

extension Configuration.DNS {
  /// The most search domains. Each costs a request for a short name a few lookups in the rules.
  private static let maxSearchDomains = 32

  init(setting: Setting, systemHosts: [String: [IPAddress]]) throws(Diagnostic) {
    let section = try setting.section(keys: ["servers", "hosts", "search", "stale"])
    stale = try section["stale"]?.interval(allowingZero: true) ?? .seconds(3600)
    servers = try section.optional("servers").items.map { item throws(Diagnostic) in
      try item.socketAddress(defaultPort: 53)
    }
    hosts = systemHosts.merging(try Self.hosts(section.optional("hosts"))) { _, written in written }
    search = try Self.searchDomains(section.optional("search"))
  }

  private static func searchDomains(_ setting: Setting) throws(Diagnostic) -> [String] {
    guard setting.items.count <= maxSearchDomains else {
      throw setting.diagnostic("there are more than \(maxSearchDomains) domains", fix: "keep those that are in use")
    }
    return try setting.items.map { item throws(Diagnostic) in
      guard case .name(let domain) = Host(try item.text()) else {
        throw item.invalid("a domain", fix: "write it like corp.example, without a dot or a wildcard in front")
      }
      return domain
    }.uniqued(by: \.self)
  }

  private static func hosts(_ setting: Setting) throws(Diagnostic) -> [String: [IPAddress]] {
    var hosts: [String: [IPAddress]] = [:]
    for (key, value) in try setting.entries() {
      let entry = Setting(name: setting.name, line: value.line, content: .scalar(key))
      guard case .name(let name) = Host(key) else {
        throw entry.invalid(
          "a name", fix: "write `name: address`, without a wildcard, and an international name in its xn-- form")
      }
      let addresses = try value.nonEmptyItems().map { item throws(Diagnostic) in try item.address() }
      guard hosts.updateValue(addresses.uniqued(by: \.self), forKey: name) == nil else {
        throw entry.diagnostic(
          "\(name) is listed twice, in different spellings", fix: "give one entry a list of addresses")
      }
    }
    return hosts
  }
}
