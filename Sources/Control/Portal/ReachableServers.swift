import SallyportPolicy
import SallyportWire

/// The entries of `servers` that somebody may reach, as `AccessPolicy.decide` says for a tunnel or a UDP flow to each.
struct ReachableServers {
  struct Entry {
    let rule: Rule
    /// The positions of the identities that may reach it.
    let identities: [Int]
  }

  static let entryLimit = 200
  /// The most rules that are asked, since the worker relays nothing meanwhile.
  static let ruleLimit = 5000

  private(set) var entries: [Entry] = []
  /// Whether a limit may have left entries out.
  private(set) var isTruncated: Bool

  init(for identities: [Identity], under policy: AccessPolicy) {
    let accessList = policy.accessList
    isTruncated = accessList.rules.count > Self.ruleLimit
    for rule in accessList.rules.prefix(Self.ruleLimit) {
      guard let target = accessList.target(decidedBy: rule) else { continue }
      let admitted = identities.indices.filter { policy.decide(target, for: identities[$0]).denial == nil }
      guard !admitted.isEmpty else { continue }
      guard entries.count < Self.entryLimit else {
        isTruncated = true
        break
      }
      entries.append(Entry(rule: rule, identities: admitted))
    }
  }
}

extension AccessList {
  /// Returns a target for which this rule decides, or nil if `deny` or narrower rules take all that are tried.
  fileprivate func target(decidedBy rule: Rule) -> MatchedTarget? {
    let transport: TransportProtocol = rule.ports.isEmpty ? .udp : .tcp
    guard let port = (rule.ports + rule.udpPorts).first?.lowerBound else { return nil }
    let hosts: [Host] =
      switch rule.host {
      case .exact(let host): [host]
      // No exact entry can have a name with an asterisk, so that stands for the names which only the pattern matches.
      case .below, .any: [.name(rule.label)]
      case .range(let range): [.address(range.first), .address(range.last)]
      }
    let targets = hosts.map { Endpoint($0, port: port) }.map {
      rule.onlyKind == .requests ? RequestTarget($0, scheme: .https) : RequestTarget($0, over: transport)
    }
    return targets.map(match).first {
      if case .open(let matched) = $0.match { matched === rule } else { false }
    }
  }
}
