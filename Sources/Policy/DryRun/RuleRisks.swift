package import SallyportWire

/// Finds entries of `servers` that do more or less than they seem to, without asking DNS.
package struct RuleRisks {
  /// One finding: the entry at fault, what is wrong, and how to fix it.
  package struct Risk {
    package let rule: Rule
    package let problem: String
    package let fix: String
  }

  /// The most addresses to try inside one network. It keeps the work linear where many wide `networks` each hold many
  /// ranges.
  private static let probesPerNetwork = 16

  let policy: AccessPolicy
  /// The rules that match addresses which they don't name one by one.
  let wideRules: [Rule]
  /// The first addresses of those rules' ranges and `networks`, in rising order.
  private let starts: [UInt128]

  package init(accessList: AccessList, hosts: [String: [IPAddress]]) {
    policy = AccessPolicy(accessList: accessList, hosts: hosts)
    wideRules = accessList.rules.filter(\.isWide)
    starts = Set(wideRules.flatMap { $0.networks + [$0.host.range].compactMap(\.self) }.map(\.first.bits)).sorted()
  }

  var accessList: AccessList { policy.accessList }

  package func first(_ count: Int) -> [Risk] {
    var risks: [Risk] = []
    var pathsByNetwork: [IPRange: [AddressPath]] = [:]
    for rule in accessList.rules where risks.count < count {
      if let risk = unusableRule(rule) ?? bypass(of: rule, remembering: &pathsByNetwork) { risks.append(risk) }
    }
    risks += pathBypasses(limit: count - risks.count)
    risks += udpBypasses(limit: count - risks.count)
    guard !wideRules.isEmpty else { return risks }
    for (name, addresses) in policy.hosts.sorted(by: { $0.key < $1.key }) where risks.count < count {
      if let risk = bypass(ofName: name, at: addresses) { risks.append(risk) }
    }
    return risks
  }

  /// Returns a risk if a rule opens nothing.
  private func unusableRule(_ rule: Rule) -> Risk? {
    guard !accessList.deniesAll(of: rule.host) else {
      return Risk(
        rule: rule, problem: "`deny` covers all of \(rule.label), so this entry opens nothing",
        fix: "remove it, or narrow `deny`")
    }
    guard case .exact(let host) = rule.host, let port = (rule.ports + rule.udpPorts).first?.lowerBound else {
      return nil
    }
    // A whole dry run would search the host's entries again for each of them.
    let server = Endpoint(host, port: port)
    let addresses = CheckedAddresses(of: server, under: rule, hosts: policy.hosts, resolved: nil) {
      policy.prohibition(of: $0, to: server, under: rule)
    }
    guard addresses.prohibitionOfAll != nil, let address = addresses.prohibited.first?.endpoint.host else { return nil }
    return Risk(
      rule: rule, problem: "`deny` or `networks` rules out every address of \(rule.label), such as \(address)",
      fix: "correct the address or the range")
  }

  /// A wide rule, with an address that a client can reach under it by asking for the address itself.
  typealias AddressPath = (rule: Rule, address: IPAddress)

  func addressPaths(to address: IPAddress) -> [AddressPath] {
    accessList.entries(for: .address(address)).filter {
      $0.isWide
        && policy.addressGuard.prohibition(of: SocketAddress(address, port: 0), under: $0, isNamed: false) == nil
    }.map { ($0, address) }
  }

  func addressPaths(into network: IPRange) -> [AddressPath] {
    var low = 0
    var high = starts.count
    while low < high {
      let middle = (low + high) / 2
      if starts[middle] < network.first.bits { low = middle + 1 } else { high = middle }
    }
    let inner = starts[low...].prefix(Self.probesPerNetwork).map(IPAddress.init(bits:)).filter(network.contains)
    return ([network.first, network.last] + inner).flatMap(addressPaths(to:))
  }

  /// Returns a risk if a wide rule reaches the addresses in a rule's `cluster` or `networks`.
  private func bypass(of rule: Rule, remembering pathsByNetwork: inout [IPRange: [AddressPath]]) -> Risk? {
    guard !wideRules.isEmpty, rule.host.range == nil, rule.host != .any else { return nil }
    if let cluster = rule.cluster {
      for member in cluster.members {
        let addresses =
          switch member.host {
          case .address(let address): [address]
          case .name(let name): policy.hosts[name] ?? []
          }
        let found = addresses.flatMap(addressPaths(to:))
        if let risk = bypass(of: rule, at: member, through: found, called: rule.label) { return risk }
      }
      return nil
    }
    if case .exact(.name(let name)) = rule.host, policy.hosts[name] != nil { return nil }
    if case .exact(.address) = rule.host { return nil }
    for network in rule.networks {
      let found = pathsByNetwork[network] ?? addressPaths(into: network)
      pathsByNetwork[network] = found
      if let risk = bypass(of: rule, through: found, called: rule.label, within: network) { return risk }
    }
    return nil
  }

  /// Returns a risk if a wide rule reaches the addresses that the operator has written for a name.
  private func bypass(ofName name: String, at addresses: [IPAddress]) -> Risk? {
    let found = addresses.flatMap(addressPaths(to:))
    guard !accessList.denies(.name(name)) else {
      guard let path = found.first(where: { !Audience().covers($0.rule.effectiveAudience) }) else { return nil }
      return Risk(
        rule: path.rule,
        problem: "\(path.rule.label) opens \(name), which is in `deny`, by its address \(path.address)",
        fix: "add the address to `deny`")
    }
    let rules = accessList.entries(for: .name(name)).filter { $0.host != .any && $0.cluster == nil }
    return rules.lazy.compactMap { bypass(of: $0, through: found, called: name) }.first
  }

  /// Returns a risk if one of `paths` admits identities that `rule` keeps out. Only shared ports count, since a range
  /// for ssh beside a name for HTTPS is what people mean.
  private func bypass(
    of rule: Rule, at member: Cluster.Member? = nil, through paths: [AddressPath], called name: String,
    within network: IPRange? = nil
  ) -> Risk? {
    for path in paths where !rule.admitsAll(whomAdmits: path.rule) {
      let shared = TransportProtocol.allCases.lazy.compactMap { transport in
        rule.dialledPorts(of: transport, at: member).firstPort(alsoIn: path.rule.ports(of: transport))
          .map { "\(transport.portNoun) \($0)" }
      }
      guard let port = shared.first else { continue }
      let place = network.map { "in \($0)" } ?? "\(path.address)"
      return Risk(
        rule: path.rule,
        problem: "\(path.rule.label) opens \(port) of \(name) by its address \(place), to identities that "
          + "the entry for \(rule.label) keeps out",
        fix: "narrow this entry, or give the address an entry of its own with `allow: []`")
    }
    return nil
  }
}

extension Rule {
  /// Whether the rule opens a range of addresses. One with a cluster opens none, since that is dialled instead.
  fileprivate var isWide: Bool { cluster == nil && (host == .any || host.range != nil) }

  /// Returns the ports at which it reaches one member of its cluster, or else its servers.
  func dialledPorts(of transport: TransportProtocol, at member: Cluster.Member?) -> [ClosedRange<UInt16>] {
    let listed = ports(of: transport)
    guard !listed.isEmpty, let port = member?.port else { return listed }
    return [port...port]
  }

  /// The identities that get past the rule, which is everybody under `enforce: false`.
  var effectiveAudience: Audience { isEnforced ? audience : Audience(isEveryone: true) }

  /// Whether everybody who gets past `other` certainly gets past this rule too.
  fileprivate func admitsAll(whomAdmits other: Rule) -> Bool {
    guard effectiveAudience.covers(other.effectiveAudience) else { return false }
    guard isEnforced, let exceptions, !Audience().covers(other.effectiveAudience) else { return true }
    return other.isEnforced && (other.exceptions ?? Audience()).covers(exceptions)
  }
}

extension [ClosedRange<UInt16>] {
  /// Returns a port that is both in these ranges and in the others.
  func firstPort(alsoIn others: [ClosedRange<UInt16>]) -> UInt16? {
    lazy.flatMap { own in others.filter(own.overlaps).map(own.clamped) }.first?.lowerBound
  }
}

extension HostPattern {
  fileprivate var range: IPRange? { if case .range(let range) = self { range } else { nil } }
}
