import SallyportWire

/// Finds where the rules lead, as far as the configuration and the hosts file tell.
extension RuleRisks {
  /// A name or an address that a rule dials, and the ports at which it does.
  struct Place {
    let rule: Rule
    let host: Host
    let ports: [ClosedRange<UInt16>]
  }

  /// Returns what the rules dial by one protocol.
  func knownPlaces(over transport: TransportProtocol) -> [Place] {
    var places: [Place] = []
    func add(_ host: Host, as member: Cluster.Member? = nil, under rule: Rule) {
      let ports = rule.dialledPorts(of: transport, at: member)
      guard !ports.isEmpty else { return }
      let addresses: [IPAddress] = if case .name(let name) = host { policy.hosts[name] ?? [] } else { [] }
      places += (addresses.map(Host.address) + [host]).map { Place(rule: rule, host: $0, ports: ports) }
    }
    for rule in accessList.rules {
      if let cluster = rule.cluster {
        for member in cluster.members { add(member.host, as: member, under: rule) }
      } else if case .exact(let host) = rule.host, !accessList.denies(host) {
        add(host, under: rule)
      }
    }
    for name in policy.hosts.keys.sorted() where !accessList.denies(.name(name)) {
      for rule in accessList.entries(for: .name(name)) where rule.cluster == nil {
        if case .below = rule.host { add(.name(name), under: rule) }
      }
    }
    return places
  }

  /// Returns the ranges under which a client can ask for a place by its address.
  func widePlaces(at place: Place, over transport: TransportProtocol) -> [Place] {
    guard case .address(let address) = place.host else { return [] }
    return addressPaths(to: address).map { Place(rule: $0.rule, host: place.host, ports: $0.rule.ports(of: transport)) }
  }
}
