package import SallyportWire

/// The access rules of one configuration, and the one function that applies them.
///
/// Live traffic, reloads, `explain` and `check --replay` all call `decide`, so what is explained is what is enforced.
package final class AccessPolicy: Sendable {
  package let accessList: AccessList
  /// The addresses that the operator has written for names, in `dns.hosts` and the hosts file.
  package let hosts: [String: [IPAddress]]
  let addressGuard: AddressGuard

  /// - Parameters:
  ///   - accessList: The entries of `servers` and `deny`.
  ///   - hosts: The addresses that the operator has written for names.
  ///   - listeners: The gateway's own addresses, which are never a target.
  ///   - interfaceAddresses: This machine's addresses, at which a listener on the unspecified address answers.
  package init(
    accessList: AccessList, hosts: [String: [IPAddress]] = [:], listeners: [SocketAddress] = [],
    interfaceAddresses: Set<IPAddress> = []
  ) {
    self.accessList = accessList
    self.hosts = hosts
    addressGuard = AddressGuard(accessList: accessList, listeners: listeners, interfaceAddresses: interfaceAddresses)
  }

  /// Decides whether an identity may reach a target. It does no I/O and reads no clock.
  ///
  /// A target's addresses are known only after a lookup, and nothing is looked up for a request that is denied. So
  /// traffic asks once without a `hop`, and then again for each address that it might dial.
  ///
  /// - Parameters:
  ///   - target: What is asked for, as `accessList.match` has found it.
  ///   - identity: Who asks. Nil stands for somebody whom every `allow` names.
  ///   - hop: Where the connection goes, or nil to leave addresses unchecked.
  package func decide(_ target: MatchedTarget, for identity: Identity?, via hop: Hop? = nil) -> Decision {
    var rule: Rule
    switch target.match {
    case .open(let matched): rule = matched
    case .denied: return Decision(denial: .hostDenied)
    case .unlisted: return Decision(denial: .unlisted)
    case .portClosed(let matched): return Decision(denial: .portClosed, rule: matched)
    }

    if target.isUDPAroundTermination { return Decision(denial: .udpAroundTermination, rule: rule) }
    if target.isKindClosed { return Decision(denial: .kindClosed, rule: rule) }
    let isVisitor = identity?.isVisitor ?? false
    if isVisitor, !target.isPublished { return Decision(denial: .notPublished, rule: rule) }
    let isOutsideAudience = !rule.admits(identity)
    if isOutsideAudience, rule.isEnforced || isVisitor { return Decision(denial: .notInAudience, rule: rule) }

    if target.scheme == .http, rule.tlsMode == .required {
      return Decision(denial: .plaintext, rule: rule, wouldDeny: isOutsideAudience)
    }
    if let ruleOfNewPort = target.ruleOfNewPort {
      rule = ruleOfNewPort
      if target.origin.scheme == .http, rule.tlsMode.forbidsPlaintext {
        return Decision(denial: .plaintext, rule: rule, wouldDeny: isOutsideAudience)
      }
      if rule.isEnforced || isVisitor, !rule.admits(identity) {
        let denial = Denial.notInAudienceOfNewPort(port: target.origin.server.port)
        return Decision(denial: denial, rule: rule, wouldDeny: isOutsideAudience)
      }
    }

    if let hop, let prohibition = prohibition(of: hop, to: target.origin.server, under: rule) {
      return Decision(denial: .address(prohibition), rule: rule, wouldDeny: isOutsideAudience)
    }
    return Decision(denial: nil, rule: rule, wouldDeny: isOutsideAudience)
  }

  /// Decides whether an identity may reach a target, and have there what it asks for.
  package func decide(_ target: MatchedTarget, for identity: Identity?, askingFor resource: RequestedResource)
    -> Decision
  {
    let decision = decide(target, for: identity)
    guard decision.denial == nil, let identity else { return decision }
    var wouldDeny = decision.wouldDeny
    for rule in target.rulesWithPaths where rule.paths?.entry(refusing: identity, resource) != nil {
      if rule.isEnforced || identity.isVisitor { return Decision(denial: .pathClosed, rule: rule) }
      wouldDeny = true
    }
    return Decision(denial: nil, rule: decision.rule, wouldDeny: wouldDeny)
  }

  /// Whether a tunnel to `target` may carry a ClientHello that asks for `serverName`.
  ///
  /// One server often answers to many names, so the name inside could otherwise reach a site that the rules close, or
  /// reach unread one whose requests the gateway is to read.
  package func permits(serverName: Host, inTunnelTo target: Endpoint, for identity: Identity) -> Bool {
    let named = accessList.match(RequestTarget(Endpoint(serverName, port: target.port)))
    guard !named.isTerminated else { return false }
    switch (decide(named, for: identity).denial, target.host) {
    case (nil, _), (.unlisted, .address): return true
    default: return false
    }
  }

  /// The address check: why a connection for `server` may not go to `hop`, or nil if it may.
  func prohibition(of hop: Hop, to server: Endpoint, under rule: Rule) -> AddressProhibition? {
    switch hop {
    case .unresolved(let host):
      return deniesMember(host, of: rule) ? .denied : nil

    case .resolved(let host, let address):
      guard !deniesMember(host, of: rule) else { return .denied }
      return addressGuard.prohibition(
        of: address, under: rule, isNamed: isConfigured(host, at: address.address, in: rule))

    case .connected(let host, let address):
      guard !deniesMember(host, of: rule) else { return .denied }
      // The cluster may have changed since the connection was made, so any present member may name its address.
      let candidates = rule.cluster?.members.map(\.host) ?? [server.host]
      let isNamed = candidates.contains { isConfigured($0, at: address.address, in: rule) }
      return addressGuard.prohibition(of: address, under: rule, isNamed: isNamed)

    case .parent(let address):
      // The parent is the operator's choice and no target, so it only must not be the gateway itself.
      if let address, addressGuard.isOwnListener(address) { return .ownListener }
      // The parent resolves names, so of the target only an address can be checked from here.
      guard case .address(let target) = server.host else { return rule.networks.isEmpty ? nil : .outsideNetworks }
      return addressGuard.prohibition(of: SocketAddress(target, port: server.port), under: rule, isNamed: false)
    }
  }

  /// Whether `host` is a member of the rule's cluster that `deny` matches. The target itself has been matched already.
  private func deniesMember(_ host: Host, of rule: Rule) -> Bool {
    rule.cluster != nil && accessList.denies(host)
  }

  /// Whether the operator wrote `address` for `host`: as a cluster's member, in `dns.hosts` or in the hosts file.
  private func isConfigured(_ host: Host, at address: IPAddress, in rule: Rule) -> Bool {
    switch host {
    case .address(let literal): rule.cluster != nil && literal == address
    case .name(let name): hosts[name]?.contains(address) ?? false
    }
  }
}

extension Rule {
  /// Whether the rule names the identity. Nil stands for somebody whom every `allow` names.
  @inline(__always) fileprivate func admits(_ identity: Identity?) -> Bool {
    guard let identity else { return true }
    return names(identity)
  }
}
