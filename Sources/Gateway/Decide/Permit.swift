import SallyportMetrics
import SallyportPolicy
import SallyportWire

/// Where a forwarded request really goes.
struct Origin: Hashable {
  let scheme: Scheme
  let server: Endpoint
}

/// Leave for one identity to reach one target. Nothing is resolved or dialled without one.
struct Permit {
  let identity: Identity
  let target: Endpoint
  let rule: Rule

  /// Asks the rules, and notes in the record which of them decided.
  init(for identity: Identity, to target: Endpoint, under accessList: AccessList, noting record: inout TaskMetrics)
    throws(Ending)
  {
    switch accessList.verdict(on: target, for: identity) {
    case .allowed(let rule):
      self.rule = rule
    case .tolerated(let rule):
      self.rule = rule
      record.wouldDeny = true
    case .denied:
      record.rule = "deny"
      throw Ending(.notAllowed, cause: "the host is in deny")
    case .unlisted:
      throw Ending(.notAllowed, cause: "no rule lists the host")
    case .portClosed(let rule):
      record.rule = rule.label
      throw Ending(.notAllowed, cause: "the rule does not list the port")
    case .notInAudience(let rule):
      record.rule = rule.label
      throw Ending(.notAllowed, cause: "the rule does not allow the identity")
    }
    record.rule = rule.label
    self.identity = identity
    self.target = target
  }

  /// What a forwarded request may do under the rule's `tls`: go as it is, go over TLS instead, or not go.
  func origin(for scheme: Scheme, under accessList: AccessList) throws(Ending) -> Origin {
    guard scheme == .http, rule.tlsMode != .optional else { return Origin(scheme: scheme, server: target) }
    guard rule.tlsMode == .upgrade else { throw Ending(.plaintextRefused) }
    let server = target.port == Scheme.http.defaultPort ? Endpoint(target.host, port: Scheme.https.defaultPort) : target
    if case .notInAudience = accessList.verdict(on: server, for: identity) {
      throw Ending(.notAllowed, cause: "the rule for port \(server.port) does not allow the identity")
    }
    return Origin(scheme: .https, server: server)
  }
}
