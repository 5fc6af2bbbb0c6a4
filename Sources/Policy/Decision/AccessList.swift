package import SallyportWire

/// The entry of `servers` or `deny` that matches a host and port, whoever asks.
package enum RuleMatch: Sendable {
  case open(Rule)
  case denied
  case unlisted
  /// The host is listed, but only for other ports.
  case portClosed(Rule)
}

/// A request's target together with the rules that match it. It is the same for every identity, so workers cache it.
package final class MatchedTarget: Sendable {
  /// The host and port, as the client asked for them.
  package let server: Endpoint
  /// The scheme of a forwarded request's URL, or nil for a tunnel.
  package let scheme: Scheme?
  package let match: RuleMatch
  /// Where the request really goes. It differs from what was asked for only under `tls: upgrade`.
  package let origin: Origin
  /// For an `http://` request that `tls: upgrade` sends over TLS, the rule that opens the port to which it goes.
  let upgradedRule: Rule?

  fileprivate init(_ target: RequestTarget, match: RuleMatch, origin: Origin, upgradedRule: Rule?) {
    server = target.server
    scheme = target.scheme
    self.match = match
    self.origin = origin
    self.upgradedRule = upgradedRule
  }

  /// Whether `tls: upgrade` sends this `http://` request over TLS.
  package var isUpgraded: Bool { upgradedRule != nil }

  /// What records and metrics call the matching entry, or nil if there is none.
  package var ruleLabel: String? {
    switch match {
    case .open(let rule), .portClosed(let rule): rule.label
    case .denied: "deny"
    case .unlisted: nil
    }
  }
}

/// The entries of `servers` and `deny`, indexed by host.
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

  /// Finds the rules for a target, which `AccessPolicy.decide` then applies.
  package func match(_ target: RequestTarget) -> MatchedTarget {
    let found = entry(for: target.server)
    guard target.scheme == .http, case .open(let rule) = found, rule.tlsMode == .upgrade else {
      let origin = Origin(scheme: target.scheme ?? .http, server: target.server)
      return MatchedTarget(target, match: found, origin: origin, upgradedRule: nil)
    }
    let port = target.server.port == Scheme.http.defaultPort ? Scheme.https.defaultPort : target.server.port
    let origin = Origin(scheme: .https, server: Endpoint(target.server.host, port: port))
    // Without an entry of its own, port 443 is reached under the rule that upgrades to it.
    let upgradedRule = if case .open(let own) = entry(for: origin.server) { own } else { rule }
    return MatchedTarget(target, match: found, origin: origin, upgradedRule: upgradedRule)
  }

  /// Finds the entry for a host and port. The most specific host decides alone, so a wildcard never opens what an exact
  /// entry leaves closed.
  package func entry(for target: Endpoint) -> RuleMatch {
    guard !denies(target.host) else { return .denied }
    guard let entries = rulesByHost.bestMatch(for: target.host), let first = entries.first else { return .unlisted }
    return entries.first { $0.opens(port: target.port) }.map(RuleMatch.open) ?? .portClosed(first)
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
