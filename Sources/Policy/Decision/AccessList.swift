package import SallyportWire

/// The entry of `servers` or `deny` that matches a host and port, whoever asks.
package enum RuleMatch: Sendable {
  case open(Rule)
  case denied
  case unlisted
  /// The host is listed, but only for other ports.
  case portClosed(Rule)
}

/// The entries of `servers` and `deny`, indexed by host.
package final class AccessList: Sendable {
  package let rules: [Rule]
  package let hasPublishedServers: Bool
  /// The gateway's and the provider's own names, which are never terminated, whatever rule covers them.
  package let sealedHosts: Set<Host>
  let search: SearchDomains
  let deniedHosts: [HostPattern]
  private let rulesByHost: HostTable<[Rule]>
  private let denials: HostTable<Void>

  package init(
    rules: [Rule], deny: [HostPattern] = [], sealedHosts: Set<Host> = [], search: SearchDomains = SearchDomains()
  ) {
    self.rules = rules
    self.search = search
    self.sealedHosts = sealedHosts
    hasPublishedServers = rules.contains { $0.publication != nil }
    deniedHosts = deny
    rulesByHost = HostTable(Dictionary(grouping: rules, by: \.host))
    denials = HostTable(deny.lazy.map { ($0, ()) })
  }

  /// Finds the rules for a target, which `AccessPolicy.decide` then applies. A short name gets those of its full
  /// name.
  package func match(_ target: RequestTarget) -> MatchedTarget {
    let server = Endpoint(fullName(of: target.server.host), port: target.server.port)
    return MatchedTarget(target, at: server, match: entry(for: server, over: target.transport), in: self)
  }

  /// Finds the rules for a task that began under an earlier configuration. It stays with its server, so none opens it
  /// if its name now stands for another.
  package func match(again previous: MatchedTarget) -> MatchedTarget {
    let current = match(previous.requested)
    guard current.server != previous.server else { return current }
    return MatchedTarget(previous.requested, at: previous.server, match: .unlisted, in: self)
  }

  /// Whether the gateway reads the tunnels to a host that this rule opens.
  package func terminates(_ host: Host, under rule: Rule) -> Bool {
    rule.isTerminated && !sealedHosts.contains(host)
  }

  /// Whether a UDP flow under `rule` would reach a port on which the gateway reads the host's TLS. QUIC on that port
  /// would bring the same server requests that nobody has read.
  func reachesTerminatedPort(_ target: Endpoint, under rule: Rule) -> Bool {
    let dialled = [target.port] + rule.memberPorts
    return entries(for: target.host).contains { entry in
      terminates(target.host, under: entry) && entry.terminatedPorts.contains { dialled.contains(where: $0.contains) }
    }
  }

  /// Returns the rule that publishes a host, and its `publish`. It is nil if visitors can't reach the host.
  package func publication(of host: Host) -> (rule: Rule, publication: Publication)? {
    guard hasPublishedServers, let rule = entries(for: host).first(where: { $0.publication != nil }),
      let publication = rule.publication, terminates(host, under: rule), !denies(host)
    else { return nil }
    return (rule, publication)
  }

  /// Finds the entry for a host and port. The most specific host decides alone, so a wildcard never opens what an exact
  /// entry leaves closed.
  package func entry(for target: Endpoint, over transport: TransportProtocol = .tcp) -> RuleMatch {
    guard !denies(target.host) else { return .denied }
    guard let entries = rulesByHost.bestMatch(for: target.host), let first = entries.first else { return .unlisted }
    return entries.first { $0.opens(port: target.port, of: transport) }.map(RuleMatch.open) ?? .portClosed(first)
  }

  /// Whether `deny` has an address or a range, which holds for the addresses of names too.
  package var deniesAddresses: Bool {
    deniedHosts.contains { pattern in
      switch pattern {
      case .exact(.address), .range: true
      case .exact(.name), .below, .any: false
      }
    }
  }

  package func hasEntry(for host: HostPattern) -> Bool {
    rulesByHost[host] != nil
  }

  /// Returns the rules of the most specific host that matches, whatever `deny` says.
  func entries(for host: Host) -> [Rule] {
    rulesByHost.bestMatch(for: host) ?? []
  }

  func deniesAll(of pattern: HostPattern) -> Bool {
    denials.covers(pattern)
  }

  package func denies(_ host: Host) -> Bool {
    if case .address(let address) = host, let translated = address.embeddedV4, denies(.address(translated)) {
      return true
    }
    return denials.bestMatch(for: host) != nil
  }
}
