import SallyportWire

/// Finds the entries whose `udp_ports` meet the TLS ports of a terminated server.
extension RuleRisks {
  /// Returns a risk for each terminated entry that has such a neighbour. An entry for the same host only opens less than
  /// it says. One for another name or for an address lets QUIC through, since the gateway can't see its server name.
  func udpBypasses(limit: Int) -> [Risk] {
    let udpRules = Dictionary(grouping: accessList.rules.filter { !$0.udpPorts.isEmpty }, by: \.host)
    let terminated = accessList.rules.filter(\.isTerminated)
    guard !udpRules.isEmpty, !terminated.isEmpty else { return [] }
    let udpPlaces = Dictionary(grouping: knownPlaces(over: .udp), by: \.host)
    let tcpPlaces = Dictionary(grouping: knownPlaces(over: .tcp)) { ObjectIdentifier($0.rule) }

    var risks: [Risk] = []
    for rule in terminated where risks.count < limit {
      let places = tcpPlaces[ObjectIdentifier(rule)] ?? []
      let risk =
        places.lazy.compactMap { place in
          quicBypass(of: rule, through: udpPlaces[place.host, default: []] + widePlaces(at: place, over: .udp))
        }.first ?? closedPort(of: rule, among: udpRules[rule.host] ?? [])
      if let risk { risks.append(risk) }
    }
    return risks
  }

  private func quicBypass(of terminated: Rule, through places: [Place]) -> Risk? {
    for place in places where place.rule.host != terminated.host && !Audience().covers(place.rule.effectiveAudience) {
      guard let port = place.ports.firstPort(alsoIn: terminated.terminatedPorts) else { continue }
      return Risk(
        rule: place.rule,
        problem: "\(place.rule.label) opens UDP port \(port) of \(place.host), where QUIC would go around the "
          + "`terminate` of the entry for \(terminated.label)",
        fix: "leave the port out of `udp_ports`, unless the server has no HTTP/3")
    }
    return nil
  }

  private func closedPort(of terminated: Rule, among udpRules: [Rule]) -> Risk? {
    for rule in udpRules {
      let dialled = rule.udpPorts + rule.memberPorts.map { $0...$0 }
      guard let port = dialled.firstPort(alsoIn: terminated.terminatedPorts) else { continue }
      return Risk(
        rule: rule, problem: "\(rule.label) is terminated on port \(port), so it takes no UDP there",
        fix: "leave the port out of `udp_ports`; browsers fall back from QUIC to TCP")
    }
    return nil
  }
}
