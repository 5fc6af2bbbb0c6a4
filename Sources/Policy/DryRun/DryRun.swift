package import SallyportWire

/// What the gateway would do with a request, worked out without a network.
///
/// It calls `AccessPolicy.decide` as live traffic does: once for the target, and then for each address that is known
/// without asking DNS.
package struct DryRun: Sendable {
  package let target: MatchedTarget
  /// What `paths` were asked about, or nil for a terminated tunnel, whose requests are decided one by one.
  let resource: RequestedResource?
  package private(set) var decision: Decision
  package private(set) var addresses = CheckedAddresses()

  /// - Parameters:
  ///   - target: What is asked for.
  ///   - resource: The method and path of a request, or nil for a tunnel.
  ///   - identity: Who asks. Nil stands for somebody whom every `allow` names.
  ///   - policy: The rules.
  ///   - resolved: What DNS once answered for the target, if that is known.
  package init(
    of target: RequestTarget, askingFor resource: RequestedResource? = nil, for identity: Identity?,
    under policy: AccessPolicy, resolved: IPAddress? = nil
  ) {
    let matched = policy.accessList.match(target)
    self.target = matched
    self.resource = resource ?? (matched.isTerminated ? nil : .unknown)
    decision =
      self.resource.map { policy.decide(matched, for: identity, askingFor: $0) }
      ?? policy.decide(matched, for: identity)
    guard decision.denial == nil, let rule = decision.rule else { return }

    addresses = CheckedAddresses(of: matched.origin.server, under: rule, hosts: policy.hosts, resolved: resolved) {
      hop in
      guard case .address(let prohibition) = policy.decide(matched, for: identity, via: hop).denial else { return nil }
      return prohibition
    }
    if let prohibition = addresses.prohibitionOfAll {
      decision = Decision(denial: .address(prohibition), rule: rule, wouldDeny: decision.wouldDeny)
    }
  }

  /// Whether the request passes only if DNS gives an address that the address check permits.
  package var dependsOnDNS: Bool { addresses.permitted.isEmpty && !addresses.unresolved.isEmpty }
}

/// The addresses at which a server would be dialled, sorted by what the address check says of them.
package struct CheckedAddresses: Sendable {
  private(set) var permitted: [Endpoint] = []
  private(set) var prohibited: [(endpoint: Endpoint, prohibition: AddressProhibition)] = []
  /// The names whose addresses only DNS knows.
  private(set) var unresolved: [Host] = []

  init() {}

  /// Runs `check` on each hop that the rule could use for `server`.
  init(
    of server: Endpoint, under rule: Rule, hosts: [String: [IPAddress]], resolved: IPAddress?,
    check: (Hop) -> AddressProhibition?
  ) {
    guard rule.parent == nil else {
      // A parent resolves names itself.
      if case .address = server.host { add(server, check(.parent(nil))) }
      return
    }
    let members = rule.cluster?.members.map { Endpoint($0.host, port: $0.port ?? server.port) }
    // What DNS answered is the target's address, and says nothing about a cluster's members.
    let resolved = members == nil ? resolved : nil
    for hop in members ?? [server] {
      if let prohibition = check(.unresolved(hop.host)) {
        add(hop, prohibition)
      } else if let addresses = Self.addresses(of: hop.host, hosts: hosts, resolved: resolved) {
        for address in addresses {
          let prohibition = check(.resolved(hop.host, SocketAddress(address, port: hop.port)))
          add(Endpoint(.address(address), port: hop.port), prohibition)
        }
      } else {
        unresolved.append(hop.host)
      }
    }
  }

  /// Why the first address is prohibited, if it is certain that no address may be dialled.
  var prohibitionOfAll: AddressProhibition? {
    permitted.isEmpty && unresolved.isEmpty ? prohibited.first?.prohibition : nil
  }

  private mutating func add(_ endpoint: Endpoint, _ prohibition: AddressProhibition?) {
    if let prohibition { prohibited.append((endpoint, prohibition)) } else { permitted.append(endpoint) }
  }

  private static func addresses(of host: Host, hosts: [String: [IPAddress]], resolved: IPAddress?) -> [IPAddress]? {
    switch host {
    case .address(let address): [address]
    case .name(let name): hosts[name] ?? resolved.map { [$0] }
    }
  }
}
