import SallyportMetrics
import SallyportPolicy
import SallyportWire

/// Proof that the access policy lets one identity reach one target. Nothing is resolved or dialled without one.
struct Permit: ~Copyable {
  let identity: Identity
  let destination: Destination
  /// The rule that says how the server is reached.
  let rule: Rule

  /// Makes a permit from the destination's decision about the identity, or throws its denial.
  @inline(__always) init(_ decision: Decision, for identity: Identity, to destination: Destination) throws(Termination)
  {
    guard decision.denial == nil, let rule = decision.rule else { throw Termination(decision.denial ?? .unlisted) }
    self.identity = identity
    self.destination = destination
    self.rule = rule
  }

  /// Copies a permit. Copies are explicit, because those that the compiler makes by itself showed in a profile.
  init(copying other: borrowing Permit) {
    identity = other.identity
    destination = other.destination
    rule = other.rule
  }

  /// The host and port that the client asked for, with a short name completed.
  var target: Endpoint { destination.target.server }
  /// Where the request really goes, which differs from `target` under `tls: upgrade`.
  var origin: Origin { destination.target.origin }

  /// Whether the policy also allows this hop on the way to the target.
  func allows(_ hop: Hop) -> Bool {
    destination.policy.decide(destination.target, for: identity, via: hop).denial == nil
  }

  /// Whether a tunnel to the target may carry a ClientHello that asks for `serverName`.
  func allows(serverName: Host) -> Bool {
    destination.policy.permits(serverName: serverName, inTunnelTo: target, for: identity)
  }
}
