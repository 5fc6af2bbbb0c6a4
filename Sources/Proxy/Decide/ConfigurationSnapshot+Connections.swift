import SallyportConfiguration
import SallyportMetrics
import SallyportPolicy
import SallyportTransport
import SallyportWire

/// A connection to a server, with all that a later configuration needs to check it.
struct UpstreamFacts {
  let details: ConnectionDetails
  /// The server's verified chain, if the gateway itself speaks TLS to it.
  let server: VerifiedServer?
  /// The parent proxy's verified chain, if the gateway speaks TLS to one.
  let parent: VerifiedServer?
  let isThroughParent: Bool
}

/// The checks of connections to servers that were made under an earlier configuration.
extension ConfigurationSnapshot {
  /// Throws if this configuration would not have made the connection.
  ///
  /// A change of protocol, parent or cluster takes no right away, so what is under way may end where it began.
  func check(_ upstream: UpstreamFacts, along route: Route, to target: MatchedTarget, for identity: Identity?)
    throws(Termination)
  {
    try check(upstream.details.tlsVersion)
    try check(upstream.parent?.version)
    if let server = upstream.server, let problem = route.tls?.rejection(of: server) {
      throw Termination(.tlsCertificateError, cause: problem)
    }
    if let parent = upstream.parent, routes.tls.rejection(of: parent) != nil {
      throw Termination(.tlsCertificateError, cause: "the parent's authority is no longer trusted")
    }
    let hop: Hop = upstream.isThroughParent ? .parent(nil) : .connected(route.hop.host, upstream.details.remote)
    guard policy.decide(target, for: identity, via: hop).denial == nil else {
      throw Termination(.addressProhibited, cause: "the server's address is no longer allowed")
    }
  }

  /// Throws if this configuration blocks the version of a connection. It is nil for one without TLS.
  func check(_ version: TLSVersion?) throws(Termination) {
    guard let version, configuration.blockedProtocols.versions.contains(version) else { return }
    throw Termination(.tlsProtocolBlocked, cause: "\(version) is blocked")
  }

  /// Keeps the pooled connections that this configuration would make too, and retires the others.
  func migrate(_ pool: ConnectionPool) {
    pool.migrate(successor: successor) { route, details, server, parent in
      guard let (target, _) = target(servedBy: route) else { return false }
      guard [server, parent].compactMap(\.self).allSatisfy(routes.tls.hasSeenRoot) else { return false }
      let upstream = UpstreamFacts(
        details: details, server: server, parent: parent, isThroughParent: route.parent != nil)
      return (try? check(upstream, along: route, to: target, for: nil)) != nil
    }
  }

  /// Returns the route that takes an earlier one's place, if any does.
  ///
  /// Routes tell TLS profiles and parents apart by identity, so the old objects are swapped for their equals.
  private func successor(of previous: Route) -> Route? {
    guard let (target, rule) = target(servedBy: previous) else { return nil }
    let current = routes.request(to: target.origin, under: rule, switchesProtocols: false)
    if let old = previous.tls, let new = current.tls, !new.presentsSameCertificate(as: old) { return nil }
    if let parent = previous.parent, current.parent?.hasSameSettings(as: parent) != true { return nil }

    var route = previous
    route.tls = current.tls
    route.parent = previous.parent == nil ? nil : current.parent
    return route
  }

  /// Returns a target whose requests this configuration would send to the route's origin, and its rule.
  private func target(servedBy route: Route) -> (MatchedTarget, Rule)? {
    let origin = Origin(scheme: route.tls == nil ? .http : .https, server: route.server)
    let asItIs = RequestTarget(route.server, scheme: origin.scheme)
    let beforeUpgrade = RequestTarget(Endpoint(route.server.host, port: Scheme.http.defaultPort), scheme: .http)
    for target in [asItIs, beforeUpgrade].lazy.map(policy.accessList.match) where target.origin == origin {
      let decision = policy.decide(target, for: nil)
      if decision.denial == nil, let rule = decision.rule { return (target, rule) }
    }
    return nil
  }
}
