import SallyportMetrics
import SallyportPolicy
import SallyportWire

/// Leave for one identity to reach one target. Nothing is resolved or dialled without one.
struct Permit: ~Copyable {
  let identity: Identity
  let destination: Destination
  /// Says how the server is reached.
  private(set) var rule: Rule

  /// Asks the rules, and notes in the record which of them decided.
  @inline(__always) init(for identity: Identity, to destination: Destination, noting record: TaskRecord)
    throws(Termination)
  {
    record.tally = destination.tally
    record.task.rule = destination.tally?.rule
    let rule: Rule
    switch destination.listing {
    case .open(let listed): rule = listed
    case .denied: throw Termination(.notAllowed, cause: "the host is in deny")
    case .unlisted: throw Termination(.notAllowed, cause: "no rule lists the host")
    case .portClosed: throw Termination(.notAllowed, cause: "the rule does not list the port")
    }
    if !rule.admits(identity) {
      guard !rule.isEnforced else { throw Termination(.notAllowed, cause: "the rule does not allow the identity") }
      record.task.wouldDeny = true
    }
    self.identity = identity
    self.destination = destination
    self.rule = rule
  }

  /// Explicit, because the copies that the compiler makes of its own accord showed in a profile.
  init(like other: borrowing Permit) {
    identity = other.identity
    destination = other.destination
    rule = other.rule
  }

  var target: Endpoint { destination.target }

  /// What an `http://` request may do under the rule's `tls`: go as it is, go over TLS instead, or not go.
  mutating func checkPlaintext(under accessList: @autoclosure () -> AccessList) throws(Termination) {
    guard destination.scheme == .http, rule.tlsMode != .optional else { return }
    guard destination.isUpgraded else { throw Termination(.plaintextRefused) }
    let server = destination.origin.server
    switch accessList().verdict(on: server, for: identity) {
    case .allowed(let secureRule), .tolerated(let secureRule): rule = secureRule
    case .notInAudience:
      throw Termination(.notAllowed, cause: "the rule for port \(server.port) does not allow the identity")
    case .denied, .unlisted, .portClosed: break
    }
  }
}
