import SallyportConfiguration
import SallyportMetrics
import SallyportPolicy
import SallyportTransport
import SallyportWire

/// One try at reaching a server: resolve, check the addresses, then dial or reuse. It dates each of those steps in its
/// owner's metrics.
final class Attempt: TimerDelegate {
  enum Need {
    /// A connection of its own, with nothing spoken on it.
    case link
    case exchange(canRepeat: Bool, mayReuse: Bool)
  }

  private let worker: Worker
  private let need: Need
  private let itinerary: FailoverPlan
  /// Nil once it has been told the result, or has lost interest.
  private var owner: Transaction?
  private var dial: Dial?
  private var pending: PendingConnection?
  private var timer = Timer()

  init(_ need: Need, along itinerary: FailoverPlan, for owner: Transaction) {
    self.itinerary = itinerary
    self.worker = owner.worker
    self.need = need
    self.owner = owner
  }

  /// The owner may have its stream before this returns.
  func start() {
    guard let owner else { return }
    let host = itinerary.route.hop.host
    let now = Instant.now
    if owner.permit.rule.cluster != nil, worker.snapshot.configuration.accessList.denies(host) {
      return fail(Termination(.addressProhibited, cause: "the member \(host) is in deny"))
    }
    owner.metrics.domainLookupStartDate = now
    if let known = worker.resolver.known(host, at: now) { return resolved(known) }
    worker.resolver.lookUp(host.description, completion: resolved)
  }

  /// Stops whatever is under way, and notes how far it got.
  @discardableResult func conclude() -> Transaction? {
    guard let owner = owner.take() else { return nil }
    timer.cancel(on: worker.loop)
    if let dial = dial ?? pending?.dial {
      owner.metrics.connectionDates = dial.dates
      owner.metrics.connection = dial.details
    }
    dial.take()?.cancel()
    pending.take()?.cancel()
    return owner
  }

  func timerFired() {
    fail(Termination(.connectionTimeout, cause: "it took longer than timeouts.connect"))
  }

  private func resolved(_ result: Result<Resolution, ResolutionFailure>) {
    guard let owner else { return }
    let resolution: Resolution
    do { resolution = try result.get() } catch { return fail(Termination(error)) }
    let route = itinerary.route
    let addresses = permitted(of: resolution, along: route, under: owner.permit.rule)
    if case .exchange(let canRepeat, mayReuse: true) = need, let connections = worker.pool.connections(along: route) {
      owner.found(Destination.Shortcut(connections: connections, addresses: addresses, expiry: resolution.expiry))
      if let stream = connections.reuse(at: addresses, canRepeat: canRepeat) {
        return conclude()?.connected(to: stream, isReused: true) ?? ()
      }
    }

    owner.metrics.domainLookupEndDate = .now
    owner.metrics.domainResolutionProtocol =
      resolution.source == .udp ? .udp : resolution.source == .tcp ? .tcp : .unknown
    guard !addresses.isEmpty else {
      let list =
        route.parent == nil ? resolution.addresses.map(\.description) : ["\(route.server) through \(route.hop)"]
      return fail(Termination(.addressProhibited, cause: "the server is at \(list.joined(separator: ", "))"))
    }
    timer.set(after: worker.timeouts.connect, for: self, on: worker.loop)
    owner.metrics.connectionDates.connectStartDate = .now
    connect(along: route, to: addresses, offer: itinerary.offer)
  }

  private func permitted(of resolution: Resolution, along route: Route, under rule: Rule) -> [SocketAddress] {
    let addressGuard = worker.snapshot.addressGuard
    var candidates = resolution.addresses.map { SocketAddress($0, port: route.hop.port) }
    if route.parent != nil {
      // The parent is the operator's choice and no target. Of the target, only an address can be checked from here.
      if case .address(let address) = route.server.host,
        !addressGuard.permits(SocketAddress(address, port: route.server.port), under: rule, isNamed: false)
      {
        return []
      }
      return candidates.filter { !addressGuard.isOwnListener($0) }
    }
    let isNamed = resolution.source == .hosts || (resolution.source == .literal && rule.cluster != nil)
    candidates.removeAll { !addressGuard.permits($0, under: rule, isNamed: isNamed) }
    return candidates
  }

  private func connect(along route: Route, to addresses: [SocketAddress], offer: TLSClientProfile.Offer) {
    switch need {
    case .link:
      let dial = worker.pool.link(for: route, at: addresses)
      self.dial = dial
      dial.start { [self] result in
        switch result {
        case .success(let link): conclude()?.connected(over: link)
        case .failure(let failure): fail(Termination(failure))
        }
      }
    case .exchange:
      let pending = worker.pool.connection(for: route, at: addresses, offer: offer)
      self.pending = pending
      pending.start { [self] result in
        switch result {
        case .success(let stream): conclude()?.connected(to: stream, isReused: pending.dial == nil)
        case .failure(let failure): fail(Termination(failure))
        }
      }
    }
  }

  private func fail(_ ending: Termination) {
    conclude()?.attemptFailed(ending)
  }
}
