package import SallyportWire

/// The domains of `dns.search`, which complete a name that has no dot.
///
/// A resolver tries each domain in turn, but nothing may be looked up before a permit. So the configuration alone
/// chooses the full name, and it is the same for every identity and port.
package struct SearchDomains: Sendable {
  package let domains: [String]
  /// The names that have addresses in `dns.hosts` or the hosts file.
  private let namesWithAddresses: Set<String>

  package init(_ domains: [String] = [], hosts: [String: [IPAddress]] = [:]) {
    self.domains = domains
    namesWithAddresses = domains.isEmpty ? [] : Set(hosts.keys)
  }

  /// Returns the name that `host` stands for under these rules. It is `host` itself unless that is a short name which
  /// neither `servers` nor `deny` has.
  fileprivate func fullName(of host: Host, in accessList: AccessList) -> Host {
    guard !domains.isEmpty, case .name(let label) = host, !label.utf8.contains(UInt8(ascii: ".")),
      !accessList.hasEntry(for: .exact(host)), !accessList.denies(host)
    else { return host }

    let candidates = domains.compactMap { Host("\(label).\($0)") }
    var belowWildcard: Host?
    for candidate in candidates {
      // A denial ends the search, so a later domain is no way around it.
      if accessList.denies(candidate) { return belowWildcard ?? candidate }
      if accessList.hasEntry(for: .exact(candidate)) { return candidate }
      guard let rule = accessList.entries(for: candidate).first else { continue }
      if namesWithAddresses.contains(candidate.description) { return candidate }
      if rule.host != .any, belowWildcard == nil { belowWildcard = candidate }
    }
    return belowWildcard ?? candidates.first ?? host
  }
}

extension AccessList {
  /// Returns the host as which a target is judged, recorded and reached.
  package func fullName(of host: Host) -> Host {
    search.fullName(of: host, in: self)
  }

  /// Returns what a client may call a rule's servers: its `host`, and the short name for that.
  package func hosts(of rule: Rule) -> [HostPattern] {
    [rule.host] + [shortName(of: rule.host)].compactMap(\.self)
  }

  /// Returns the short name that stands for an exact host, if there is one.
  func shortName(of pattern: HostPattern) -> HostPattern? {
    guard !search.domains.isEmpty, case .exact(.name(let name)) = pattern,
      let short = Host(String(name.prefix { $0 != "." })), short != .name(name), fullName(of: short) == .name(name)
    else { return nil }
    return .exact(short)
  }

  /// Whether a wildcard lists all names in a search domain, and so every short name.
  package var listsAllShortNames: Bool {
    // No exact entry can have a name with an asterisk, so only wildcards match these.
    search.domains.contains { !entries(for: .name("*.\($0)")).isEmpty }
  }
}
