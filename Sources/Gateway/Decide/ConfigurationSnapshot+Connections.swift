import SallyportConfiguration
import SallyportMetrics
import SallyportPolicy
import SallyportTransport
import SallyportWire

/// Judges connections to servers that were made under an earlier snapshot.
extension ConfigurationSnapshot {
  /// Throws if this snapshot would not have made the connection. A change of protocol, parent or cluster takes no
  /// right away: what is under way may end where it began.
  func judge(
    _ connection: ConnectionDetails, server: VerifiedServer?, parent: VerifiedServer?, along route: Route,
    under rule: Rule,
    leadsToParent: Bool
  ) throws(Termination) {
    for case let version? in [connection.tlsVersion, parent?.version] {
      guard configuration.blockedProtocols.versions.contains(version) else { continue }
      throw Termination(.tlsProtocolBlocked, cause: "\(version) is blocked")
    }
    if let server, let objection = route.tls?.objection(to: server) {
      throw Termination(.tlsCertificateError, cause: objection)
    }
    if let parent, routes.tls.objection(to: parent) != nil {
      throw Termination(.tlsCertificateError, cause: "the parent's authority is no longer trusted")
    }
    guard leadsToParent ? permitsThroughParent(route.server, under: rule) : permits(connection.remote, route, rule)
    else {
      throw Termination(.addressProhibited, cause: "the server's address is no longer allowed")
    }
  }

  func carryOver(_ pool: ConnectionPool) {
    pool.migrate(successor: successor) { route, connection, server, parent in
      guard let rule = rule(for: route), [server, parent].compactMap(\.self).allSatisfy(routes.tls.hasSeenRoot) else {
        return false
      }
      let verdict: Void? = try? judge(
        connection, server: server, parent: parent, along: route, under: rule, leadsToParent: route.parent != nil)
      return verdict != nil
    }
  }

  /// A route tells profiles and parents apart by identity, so the old ones are swapped for their equals.
  private func successor(of earlier: Route) -> Route? {
    guard let rule = rule(for: earlier) else { return nil }
    let present = routes.request(to: Origin(of: earlier), under: rule, switchesProtocols: false)
    if let (old, new) = earlier.tls.flatMap({ old in present.tls.map { (old, $0) } }),
      !new.presentsSameCertificate(as: old)
    {
      return nil
    }
    if let parent = earlier.parent, present.parent?.isSpokenTo(like: parent) != true { return nil }
    var route = earlier
    route.tls = present.tls
    route.parent = earlier.parent == nil ? nil : present.parent
    return route
  }

  private func rule(for route: Route) -> Rule? {
    let accessList = configuration.accessList
    let origin = Origin(of: route)
    if case .open(let rule) = accessList.listing(of: origin.server) {
      return origin.scheme == .https || rule.tlsMode == .optional ? rule : nil
    }
    guard origin.scheme == .https, origin.server.port == Scheme.https.defaultPort,
      case .open(let rule) = accessList.listing(of: Endpoint(origin.server.host, port: Scheme.http.defaultPort))
    else { return nil }
    return rule.tlsMode == .upgrade ? rule : nil
  }

  private func permits(_ remote: SocketAddress, _ route: Route, _ rule: Rule) -> Bool {
    guard rule.cluster == nil || !configuration.accessList.denies(route.hop.host) else { return false }
    let isNamed = (rule.cluster?.members.map(\.host) ?? [route.server.host]).contains { host in
      switch host {
      case .address(let address): rule.cluster != nil && address == remote.address
      case .name(let name): configuration.dns.hosts[name]?.contains(remote.address) ?? false
      }
    }
    return addressGuard.permits(remote, under: rule, isNamed: isNamed)
  }

  /// The parent chose the address, so only a target that is one can be checked.
  private func permitsThroughParent(_ server: Endpoint, under rule: Rule) -> Bool {
    guard case .address(let address) = server.host else { return rule.networks.isEmpty }
    return addressGuard.permits(SocketAddress(address, port: server.port), under: rule, isNamed: false)
  }
}

extension Origin {
  fileprivate init(of route: Route) {
    self.init(scheme: route.tls == nil ? .http : .https, server: route.server)
  }
}
