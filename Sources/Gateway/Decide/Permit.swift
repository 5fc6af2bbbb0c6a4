import SallyportMetrics
import SallyportPolicy
import SallyportWire

/// Leave for one identity to reach one target. Nothing is resolved or dialled without one.
struct Permit {
  let identity: Identity
  let destination: Destination
  /// Says how the server is reached.
  private(set) var rule: Rule

  /// Asks the rules, and notes in the record which of them decided.
  init(for identity: Identity, to destination: Destination, noting record: Record) throws(Ending) {
    (record.tally, record.task.rule) = (destination.tally, destination.tally?.rule)
    switch destination.listing.verdict(for: identity) {
    case .allowed(let rule): self.rule = rule
    case .tolerated(let rule): (self.rule, record.task.wouldDeny) = (rule, true)
    case .denied: throw Ending(.notAllowed, cause: "the host is in deny")
    case .unlisted: throw Ending(.notAllowed, cause: "no rule lists the host")
    case .portClosed: throw Ending(.notAllowed, cause: "the rule does not list the port")
    case .notInAudience: throw Ending(.notAllowed, cause: "the rule does not allow the identity")
    }
    self.identity = identity
    self.destination = destination
  }

  var target: Endpoint { destination.target }

  /// What an `http://` request may do under the rule's `tls`: go as it is, go over TLS instead, or not go.
  mutating func checkPlaintext(under accessList: AccessList) throws(Ending) {
    guard destination.scheme == .http, rule.tlsMode != .optional else { return }
    guard destination.isUpgraded else { throw Ending(.plaintextRefused) }
    let server = destination.origin.server
    switch accessList.verdict(on: server, for: identity) {
    case .allowed(let secureRule), .tolerated(let secureRule): rule = secureRule
    case .notInAudience:
      throw Ending(.notAllowed, cause: "the rule for port \(server.port) does not allow the identity")
    case .denied, .unlisted, .portClosed: break
    }
  }
}
