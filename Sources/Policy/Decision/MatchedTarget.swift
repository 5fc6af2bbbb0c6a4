package import SallyportWire

/// A request's target together with the rules that match it. It is the same for every identity, so workers cache it.
package final class MatchedTarget: Sendable {
  /// What the client asked for.
  package let requested: RequestTarget
  /// The host and port that are judged. They are those that were asked for, but for the full name of a short one.
  package let server: Endpoint
  /// Whether the client used a short name, which `dns.search` has completed.
  package let usesShortName: Bool
  /// The scheme of a forwarded request's URL, or nil for a tunnel or a UDP flow.
  package let scheme: Scheme?
  package let transport: TransportProtocol
  package let match: RuleMatch
  /// Where the request really goes. It differs from `server` only under `tls: upgrade` and `tls: offload`.
  package let origin: Origin
  /// Whether the gateway reads a tunnel to it.
  package let isTerminated: Bool
  /// Whether its requests must pass `paths`.
  package let hasPaths: Bool
  /// Whether a port of its host is published. A browser sends the gateway's cookies to every port of such a host.
  package let hasPublishedHost: Bool
  /// Whether it is a UDP port on which QUIC would go around `terminate`.
  let isUDPAroundTermination: Bool
  /// Whether `only` keeps out this kind of task.
  let isKindClosed: Bool
  /// Whether it is where visitors to its host are sent.
  let isPublished: Bool
  /// For a request whose scheme the rule changes, the rule that opens the port to which it goes.
  let ruleOfNewPort: Rule?
  /// The matching rule and `ruleOfNewPort`, as far as they have `paths`.
  let rulesWithPaths: [Rule]

  init(_ requested: RequestTarget, at server: Endpoint, match: RuleMatch, in accessList: AccessList) {
    self.requested = requested
    self.server = server
    self.match = match
    usesShortName = server != requested.server
    scheme = requested.scheme
    transport = requested.transport
    let matched: Rule? = if case .open(let rule) = match { rule } else { nil }
    isUDPAroundTermination =
      transport == .udp && matched.map { accessList.reachesTerminatedPort(server, under: $0) } == true
    // What follows is about TLS and HTTP, which the gateway does not look for in UDP.
    let rule = transport == .tcp ? matched : nil
    let isTerminated = rule.map { accessList.terminates(server.host, under: $0) } ?? false
    self.isTerminated = isTerminated

    let target = RequestTarget(server, scheme: scheme)
    let newOrigin = rule.flatMap { Self.newOrigin(of: target, under: $0.tlsMode, isTerminated: isTerminated) }
    origin = newOrigin ?? Origin(scheme: scheme ?? .http, server: server)
    // Without an entry of its own, the new port is reached under the rule that sends the request there.
    ruleOfNewPort = newOrigin.flatMap {
      if case .open(let own) = accessList.entry(for: $0.server) { own } else { rule }
    }

    let rules = ruleOfNewPort === rule ? [rule] : [rule, ruleOfNewPort]
    let closingKind: Rule.Kind = scheme == nil ? .requests : .tunnels
    isKindClosed = rules.contains { $0?.onlyKind == closingKind }
    rulesWithPaths = rules.compactMap(\.self).filter { $0.paths != nil }
    hasPaths = !rulesWithPaths.isEmpty
    let publishedPort = accessList.publication(of: server.host)?.publication.port
    hasPublishedHost = publishedPort != nil
    isPublished = scheme == .https && server.port == publishedPort
  }

  /// Whether `tls: upgrade` or `tls: offload` sends the request with another scheme than the client's.
  package var changesScheme: Bool { ruleOfNewPort != nil }

  /// What records and metrics call the matching entry, or nil if there is none.
  package var ruleLabel: String? {
    switch match {
    case .open(let rule), .portClosed(let rule): rule.label
    case .denied: "deny"
    case .unlisted: nil
    }
  }

  /// Returns where a rule's `tls` sends a request instead, or nil if it goes where it was asked to. A scheme's default
  /// port becomes the other scheme's, and any other port stays.
  private static func newOrigin(of target: RequestTarget, under mode: Rule.TLSMode, isTerminated: Bool) -> Origin? {
    let scheme: Scheme
    switch (target.scheme, mode) {
    case (.http, .upgrade): scheme = .https
    case (.https, .offload) where isTerminated: scheme = .http
    default: return nil
    }
    let port = target.server.port == target.scheme?.defaultPort ? scheme.defaultPort : target.server.port
    return Origin(scheme: scheme, server: Endpoint(target.server.host, port: port))
  }
}
