import SallyportMetrics
import SallyportPolicy
import SallyportTransport
import SallyportWire

/// What a transaction tries, in order: each member of a cluster, and for each the current TLS versions, then old ones.
final class FailoverPlan {
  private(set) var route: Route
  /// Nil without a cluster.
  private let health: MemberHealth?
  private var untriedMembers: ArraySlice<Endpoint> = []
  /// How the handshake with current versions failed, while old ones are tried.
  private var firstTLSFailure: Termination?

  init(_ route: consuming Route, under rule: Rule, health: MemberHealth) {
    self.route = route
    self.health = rule.cluster == nil ? nil : health
    guard let cluster = rule.cluster else { return }
    // An owner's requests all draw the same order, so that they find its connection again.
    var random = SplitMix(state: self.route.owner.map(UInt64.init) ?? health.random.next())
    untriedMembers =
      cluster.order(defaultPort: self.route.server.port, using: &random, isSetAside: health.isSetAside)[...]
    self.route.hop = untriedMembers.popFirst() ?? self.route.hop
  }

  /// Under a new configuration: for the same caller, and from the same member if that still is one.
  convenience init(_ route: consuming Route, under rule: Rule, health: MemberHealth, replacing earlier: FailoverPlan) {
    if let owner = earlier.route.owner { route.pin(to: owner) }
    self.init(route, under: rule, health: health)
    guard let index = untriedMembers.firstIndex(of: earlier.route.hop) else { return }
    swap(&untriedMembers[index], &self.route.hop)
  }

  /// Whether every request for the destination starts out this way.
  var isCommon: Bool { health == nil && route.owner == nil }

  var offer: TLSClientProfile.Offer { firstTLSFailure == nil ? .current : .legacy }

  func fallBackToHTTP1() {
    route.httpProtocol = .http1
  }

  func arrived() {
    firstTLSFailure = nil
    health?.restore(route.hop)
  }

  /// Moves on after an attempt that reached no server, or throws what to report if nothing is left to try.
  func recover(from failure: Termination) throws(Termination) {
    var failure = failure
    if let first = firstTLSFailure.take() {
      // That the server has no old version either says less than how the current ones failed.
      if failure.outcome == .tlsProtocolBlocked { failure = first }
    } else if route.tls?.hasLegacyOffer == true,
      [.tlsProtocolBlocked, .tlsCipherBlocked, .tlsProtocolError].contains(failure.outcome)
    {
      firstTLSFailure = failure
      return
    }
    // Running out of descriptors is no fault of the member's.
    guard failure.outcome != .connectionLimitReached, leaveMember() else { throw failure }
  }

  /// Sets the present member aside, and says whether there is another to go on with.
  @discardableResult func leaveMember() -> Bool {
    health?.setAside(route.hop)
    guard let next = untriedMembers.popFirst() else { return false }
    route.hop = next
    return true
  }
}
