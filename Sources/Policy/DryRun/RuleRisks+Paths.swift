import SallyportWire

/// Finds the entries by which a client gets around another entry's `paths`, because both lead to one server.
extension RuleRisks {
  /// Returns a risk for each entry with `paths` that has such a way around it.
  func pathBypasses(limit: Int) -> [Risk] {
    let guarded = accessList.rules.filter { $0.paths != nil }
    guard !guarded.isEmpty else { return [] }
    let places = knownPlaces(over: .tcp)
    let placesByHost = Dictionary(grouping: places, by: \.host)
    let placesByRule = Dictionary(grouping: places) { ObjectIdentifier($0.rule) }

    var risks: [Risk] = []
    for rule in guarded where risks.count < limit {
      let own = placesByRule[ObjectIdentifier(rule)] ?? []
      let other =
        own.lazy.compactMap { place in
          (placesByHost[place.host] ?? []).first { $0.bypasses(place) }
            ?? widePlaces(at: place, over: .tcp).first { $0.bypasses(place) }
        }.first ?? widePlace(inNetworksOf: rule)
      guard let other else {
        if let risk = possibleBypass(of: rule, at: own) { risks.append(risk) }
        continue
      }
      risks.append(
        Risk(
          rule: other.rule,
          problem: "\(other.rule.label) also reaches \(other.host), without the `paths` of the entry for \(rule.label)",
          fix: "give both entries the same `terminate` and `paths`, unless the server keeps the two apart itself"))
    }
    return risks
  }

  /// Returns a risk if only DNS knows where a rule's servers are, and a range that may hold them is open.
  private func possibleBypass(of rule: Rule, at places: [Place]) -> Risk? {
    let hasAddress = places.contains { if case .address = $0.host { true } else { false } }
    guard !hasAddress, rule.networks.isEmpty else { return nil }
    let anywhere = Host.name(rule.label)
    let guarded = Place(rule: rule, host: anywhere, ports: rule.ports)
    let range = wideRules.first {
      !$0.reachesOnlyPublicAddresses && Place(rule: $0, host: anywhere, ports: $0.ports).bypasses(guarded)
    }
    return range.map {
      Risk(
        rule: $0, problem: "\($0.label) may also reach \(rule.label), by its address and without its `paths`",
        fix: "say where that server is with `networks`, and close its address to this entry")
    }
  }

  private func widePlace(inNetworksOf rule: Rule) -> Place? {
    rule.networks.flatMap(addressPaths(into:)).map {
      Place(rule: $0.rule, host: .address($0.address), ports: $0.rule.ports)
    }
    .first { $0.bypasses(Place(rule: rule, host: $0.host, ports: rule.ports)) }
  }
}

extension RuleRisks.Place {
  /// Whether this leads somebody to `guarded` without its paths. A web server mostly has one site on 80 and 443.
  fileprivate func bypasses(_ guarded: Self) -> Bool {
    guard rule.paths != guarded.rule.paths || !rule.isEnforced, rule !== guarded.rule,
      !Audience().covers(rule.effectiveAudience)
    else { return false }
    // What port 80 upgrades is decided by the entry for port 443 too.
    let isUpgraded = rule.tlsMode == .upgrade && rule.host == guarded.rule.host && guarded.rule.opens(port: 443)
    let isWeb = !isUpgraded && guarded.ports.contains { Rule.defaultPorts.contains(where: $0.overlaps) }
    let sitePorts = guarded.ports + (isWeb ? Rule.defaultPorts : [])
    return ports.contains { sitePorts.contains(where: $0.overlaps) }
  }
}
