package import SallyportWire

/// What the rules say about one identity and one target.
package enum Verdict: Sendable {
  case allowed(Rule)
  /// The identity is not in the rule's audience, but the rule is not enforced.
  case tolerated(Rule)
  case denied
  case unlisted
  /// The host is listed, for other ports.
  case portClosed(Rule)
  case notInAudience(Rule)
}

/// What the rules say about one target, whoever asks.
package enum RuleMatch: Sendable {
  case open(Rule)
  case denied
  case unlisted
  case portClosed(Rule)

  package func verdict(for identity: Identity) -> Verdict {
    switch self {
    case .open(let rule):
      rule.admits(identity) ? .allowed(rule) : rule.isEnforced ? .notInAudience(rule) : .tolerated(rule)
    case .denied: .denied
    case .unlisted: .unlisted
    case .portClosed(let rule): .portClosed(rule)
    }
  }
}

/// `servers` and `deny`: who may reach what.
package final class AccessList: Sendable {
  package let rules: [Rule]
  let deniedHosts: [HostPattern]
  private let rulesByHost: HostTable<[Rule]>
  private let denials: HostTable<Void>

  package init(rules: [Rule], deny: [HostPattern] = []) {
    self.rules = rules
    deniedHosts = deny
    rulesByHost = HostTable(Dictionary(grouping: rules, by: \.host))
    denials = HostTable(deny.lazy.map { ($0, ()) })
  }

  /// The most specific host decides alone, so a wildcard never opens what an exact entry leaves shut.
  package func listing(of target: Endpoint) -> RuleMatch {
    guard !denies(target.host) else { return .denied }
    guard let entries = rulesByHost.bestMatch(for: target.host), let first = entries.first else { return .unlisted }
    return entries.first { $0.opens(port: target.port) }.map(RuleMatch.open) ?? .portClosed(first)
  }

  package func verdict(on target: Endpoint, for identity: Identity) -> Verdict {
    listing(of: target).verdict(for: identity)
  }

  /// Whether a tunnel to `target` may carry a ClientHello that asks for `serverName`. One server often answers to
  /// many names, so the name inside could otherwise reach a site that the rules close.
  package func permits(serverName: Host, inTunnelTo target: Endpoint, for identity: Identity) -> Bool {
    switch (verdict(on: Endpoint(serverName, port: target.port), for: identity), target.host) {
    case (.allowed, _), (.tolerated, _), (.unlisted, .address): true
    default: false
    }
  }

  package func hasEntry(for host: HostPattern) -> Bool {
    rulesByHost[host] != nil
  }

  /// Those of the most specific host that matches, whatever `deny` says.
  func entries(for host: Host) -> [Rule] {
    rulesByHost.bestMatch(for: host) ?? []
  }

  func deniesAll(of pattern: HostPattern) -> Bool {
    denials.covers(pattern)
  }

  package func denies(_ host: Host) -> Bool {
    if case .address(let address) = host, let translated = address.translated, denies(.address(translated)) {
      return true
    }
    return denials.bestMatch(for: host) != nil
  }
}
