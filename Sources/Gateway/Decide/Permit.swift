import SallyportMetrics
import SallyportPolicy
import SallyportWire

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
}
