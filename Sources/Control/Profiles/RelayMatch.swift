import SallyportPolicy
import SallyportWire

/// The names that an Apple device sends to its relay. The keys are those of Apple's payload and declaration.
///
/// It never uses `MatchFQDNs`. A system before iOS 18.4 would ignore that key, and relays everything if no other is set.
struct RelayMatch: Codable, Equatable, Sendable {
  enum CodingKeys: String, CodingKey {
    case domains = "MatchDomains"
    case excludedDomains = "ExcludedDomains"
    case excludedNames = "ExcludedFQDNs"
  }

  /// Each stands for itself and all names below it. It is never empty, since that would match everything.
  let domains: [String]
  let excludedDomains: [String]?
  /// Each stands for itself alone. A system before iOS 18.4 ignores them.
  let excludedNames: [String]?
}

/// Translates `servers` and `direct` into a `RelayMatch`, and says what is lost.
struct RelayPlanner {
  private let rules: [Rule]
  /// The hosts that must not be relayed: the gateway's own, and those of `direct`.
  private let bypassed: [HostPattern]
  private let gateway: Host
  private var names: Set<String> = []
  /// The suffixes of the entries that are written as `*.suffix`.
  private var suffixes: Set<String> = []

  init(rules: [Rule], direct: [HostPattern], gateway: Host) {
    self.rules = rules
    self.gateway = gateway
    bypassed = [.exact(gateway)] + direct
    for host in Set(rules.map(\.host)).subtracting(bypassed) {
      switch host {
      case .exact(.name(let name)): names.insert(name)
      case .below(let suffix): suffixes.insert(suffix)
      case .exact(.address), .range, .any: break
      }
    }
  }

  /// Returns the match, and a note for each way in which it differs from the rules.
  func plan() throws(ProfileError) -> (match: RelayMatch, notes: [String]) {
    let domains = names.union(suffixes)
    guard !domains.isEmpty else {
      throw ProfileError(
        description: "`servers` has no name or \"*.suffix\" to relay, and a profile without one would relay everything")
    }
    let domainsWithListedNames = Set(domains.flatMap(\.selfAndParents))
    var excludedDomains: Set<String> = []
    var excludedNames = suffixes.filter { !names.contains($0) && !isBelowWildcard($0) }
    var stillRelayed: [String] = []
    for host in bypassed {
      guard let domain = host.domain, domain.selfAndParents.contains(where: domains.contains) else { continue }
      if !domainsWithListedNames.contains(domain) {
        excludedDomains.insert(domain)
      } else if case .exact = host {
        excludedNames.insert(domain)
      } else {
        stillRelayed.append(host.description)
      }
    }

    let match = RelayMatch(
      domains: domains.sorted(), excludedDomains: excludedDomains.isEmpty ? nil : excludedDomains.sorted(),
      excludedNames: excludedNames.isEmpty ? nil : excludedNames.sorted())
    let isWidened = names.contains { !suffixes.contains($0) && !isBelowWildcard($0) }
    let differences: [String?] = [
      "a profile can't match ports, so all ports of a matched name go to the gateway, which refuses the closed ones",
      isWidened ? "a listed name is matched with all names below it, and the gateway refuses the unlisted ones" : nil,
      Self.note("relayed by systems before iOS 18.4 and macOS 15.4, which can't exclude one name", excludedNames),
      Self.note("relayed although they are in `direct`, since servers are listed among them", stillRelayed),
    ]
    return (match, (omissions + differences).compactMap(\.self))
  }

  /// The notes on entries that a device can't use as they are written.
  private var omissions: [String?] {
    func labels(where isAffected: (Rule) -> Bool) -> [String] { rules.filter(isAffected).map(\.label) }
    return [
      Self.note(
        "left out, since a profile can't match addresses",
        labels { $0.host.domain == nil && $0.host != .any }),
      Self.note("left out, so that the device does not relay everything", labels { $0.host == .any }),
      Self.note(
        "left out, since it is the gateway's own name", labels { $0.host == .exact(gateway) && $0.host.domain != nil }),
      Self.note(
        "reached in tunnels only, where `identity`, `tls: upgrade` and `tls: offload` need `terminate`",
        labels { !$0.isTerminated && ($0.signOn != .none || $0.tlsMode == .upgrade || $0.tlsMode == .offload) }),
    ]
  }

  private func isBelowWildcard(_ name: String) -> Bool {
    name.selfAndParents.dropFirst().contains(where: suffixes.contains)
  }

  private static func note(_ effect: String, _ hosts: some Sequence<String>) -> String? {
    let sorted = Set(hosts).sorted()
    guard !sorted.isEmpty else { return nil }
    return "\(effect): \(sorted.joined(separator: ", "))"
  }
}

extension HostPattern {
  /// The name, or the suffix of a wildcard. It is nil for addresses and for `*`.
  fileprivate var domain: String? {
    switch self {
    case .exact(.name(let name)), .below(let name): name
    case .exact(.address), .range, .any: nil
    }
  }
}

extension String {
  /// This name, and then each domain that it lies in.
  fileprivate var selfAndParents: [String] {
    let labels = split(separator: ".")
    return labels.indices.map { labels[$0...].joined(separator: ".") }
  }
}
