import SallyportMetrics
import SallyportPolicy
import SallyportTransport
import SallyportWire

/// The order in which a task tries to reach a server: each member of a cluster, and for each member the current TLS
/// versions and then the old ones.
struct FailoverPlan {
  /// The route to try now. Its `hop` is the current member.
  private(set) var route: Route
  /// The worker's record of failed members, or nil without a cluster.
  private let health: MemberHealth?
  private var untriedMembers: ArraySlice<Endpoint> = []
  /// How the handshake with the current versions failed, while the old ones are being tried.
  private var firstTLSFailure: Termination?

  init(_ route: consuming Route, cluster: Cluster?, health: MemberHealth) {
    self.route = route
    self.health = cluster == nil ? nil : health
    guard let cluster else { return }
    // The requests of one owner all draw the same order, so that they find its private connection again.
    var random = SplitMix(state: self.route.owner.map(UInt64.init) ?? health.random.next())
    let order = cluster.failoverOrder(
      defaultPort: self.route.server.port, using: &random, isSetAside: health.isSetAside)
    untriedMembers = order[...]
    self.route.hop = untriedMembers.popFirst() ?? self.route.hop
  }

  /// Plans anew after a reload. It keeps the previous plan's owner, and starts from its member if that still is one.
  init(_ route: consuming Route, cluster: Cluster?, health: MemberHealth, replacing previous: FailoverPlan) {
    if let owner = previous.route.owner { route.pin(to: owner) }
    self.init(route, cluster: cluster, health: health)
    guard let index = untriedMembers.firstIndex(of: previous.route.hop) else { return }
    swap(&untriedMembers[index], &self.route.hop)
  }

  /// Whether every request for the destination starts with this route.
  var isSameForEveryRequest: Bool { health == nil && route.owner == nil }
  var tlsOffer: TLSClientProfile.VersionOffer { firstTLSFailure == nil ? .current : .legacy }

  mutating func fallBackToHTTP1() {
    route.httpProtocol = .http1
  }

  mutating func noteSuccess() {
    firstTLSFailure = nil
    health?.restore(route.hop)
  }

  /// Moves on after an attempt that reached no server, or throws what to report if nothing is left to try.
  mutating func advance(after failure: Termination) throws(Termination) {
    var failure = failure
    if let first = firstTLSFailure.take() {
      // That the server has no old version either says less than how the current ones failed.
      if failure.outcome == .tlsProtocolBlocked { failure = first }
    } else if route.tls?.hasLegacyOffer == true, failure.mayPassWithOldTLS {
      firstTLSFailure = failure
      return
    }
    // Running out of descriptors is no fault of the member's.
    guard failure.outcome != .connectionLimitReached, failure.outcome != .rateLimited, setMemberAside() else {
      throw failure
    }
  }

  /// Sets the current member aside, and returns whether there is another to go on with.
  mutating func setMemberAside() -> Bool {
    health?.setAside(route.hop)
    guard let next = untriedMembers.popFirst() else { return false }
    route.hop = next
    return true
  }
}

extension Termination {
  fileprivate var mayPassWithOldTLS: Bool {
    outcome == .tlsProtocolBlocked || outcome == .tlsCipherBlocked || outcome == .tlsProtocolError
  }
}
