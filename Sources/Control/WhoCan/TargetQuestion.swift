import SallyportPolicy
import SallyportWire

/// The target of `who-can`, in each of the forms in which a client may ask for it.
struct TargetQuestion: Sendable {
  /// The target as it was asked about.
  let asked: DryRun
  /// The forms that are open to anybody at all. The address check is the same for all identities, so they have passed it.
  let open: [DryRun]

  private let policy: AccessPolicy
  /// The method and path, or nil if the question is about any.
  private let resource: RequestedResource?

  /// A URL is one request, forwarded or in a tunnel. `HOST:PORT` is a tunnel or any request that ends up at that port.
  init(_ target: RequestTarget, resource: RequestedResource?, under policy: AccessPolicy) {
    self.policy = policy
    self.resource = resource
    let asked = DryRun(of: target, for: nil, under: policy)
    self.asked = asked
    var forms = [asked]
    if target.scheme == nil, target.transport == .tcp {
      for scheme: Scheme in [.http, .https] {
        // `tls: upgrade` and `tls: offload` lead from one default port to the other.
        for port in Set([target.server.port, scheme.defaultPort]) {
          let request = RequestTarget(Endpoint(target.server.host, port: port), scheme: scheme)
          let run = DryRun(of: request, for: nil, under: policy)
          if run.target.origin.server == asked.target.server { forms.append(run) }
        }
      }
    }
    if target.scheme != nil, !asked.target.isTerminated {
      forms.append(DryRun(of: RequestTarget(target.server), for: nil, under: policy))
    }
    open = forms.filter { $0.decision.denial == nil }
  }

  /// Whether `paths` may keep some who pass from a part of the server.
  var hasUnaskedPaths: Bool { resource == nil && open.contains(where: \.target.hasPaths) }

  /// The apps that the rules name, and with which somebody may therefore pass who otherwise would not.
  var namedApps: Set<String> {
    let rules = open.flatMap { [Self.matchedRule(of: $0), $0.decision.rule] }.compactMap(\.self)
    let audiences = rules.flatMap { [$0.audience] + ($0.paths?.entries.map(\.audience) ?? []) }
    return Set(audiences.flatMap(\.apps))
  }

  /// The other rules that may open the same port to those who write the server's address in place of its name.
  var rulesByAddress: [Rule] {
    let target = asked.target
    guard case .name(let name) = target.server.host else { return [] }
    guard let addresses = policy.hosts[name] else {
      return policy.accessList.rules.filter { rule in
        switch rule.host {
        case .exact(.address), .range: rule.opens(port: target.server.port, of: target.transport)
        case .exact(.name), .below, .any: false
        }
      }
    }
    let matches = addresses.map { address in
      let server = Endpoint(.address(address), port: target.server.port)
      return policy.accessList.entry(for: server, over: target.transport)
    }
    return matches.compactMap {
      if case .open(let rule) = $0, rule !== Self.matchedRule(of: asked) { rule } else { nil }
    }
  }

  /// Returns the entries of `allow` by which an identity passes, or nil if it does not pass.
  func allowance(of identity: Identity) -> [String]? {
    for run in open {
      let decision =
        resource.map { policy.decide(run.target, for: identity, askingFor: run.target.scheme == nil ? .unknown : $0) }
        ?? policy.decide(run.target, for: identity)
      guard decision.denial == nil else { continue }
      return decision.wouldDeny ? [] : Self.matchedRule(of: run)?.audience.entries(naming: identity) ?? []
    }
    return nil
  }

  private static func matchedRule(of run: DryRun) -> Rule? {
    if case .open(let rule) = run.target.match { rule } else { nil }
  }
}
