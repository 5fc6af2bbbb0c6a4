import SallyportMetrics
import SallyportPolicy
import SallyportTransport
import SallyportWire

/// How one attempt to reach a server has ended, and so what its owner is to do.
enum ConnectResult<Upstream> {
  /// Use this, and close it when done.
  case connected(Upstream)
  /// Record the attempt, and ask again.
  case tryAgain
  /// End the task.
  case failed(Termination)
}

/// An HTTP exchange with a server, ready for its request.
struct UpstreamExchange {
  let stream: any OutgoingStream
  /// Whether its connection was made for another request. If so, it may have gone stale since.
  let isReused: Bool
}

/// Reaches a server for one task, one attempt at a time. It does the I/O that `ConnectorStateMachine` asks for.
///
/// A completion may be called before the call that was given it returns. It is never called after `cancel`.
final class UpstreamConnector: TimerDelegate {
  struct ExchangeOptions {
    /// Whether the request may be sent twice. If not, a pooled connection is checked more carefully before its use.
    var isRepeatable: Bool
    var mayReuseConnection: Bool
    /// Whether later requests for the destination may go straight to the connections that this one finds.
    var cachesPool = false
  }

  private enum Request {
    case connection((ConnectResult<EstablishedConnection>) -> Void)
    case datagrams((ConnectResult<DatagramSocket>) -> Void)
    case exchange(ExchangeOptions, (ConnectResult<UpstreamExchange>) -> Void)
  }

  private let upstreams: Upstreams
  private var permit: Permit
  private var machine: ConnectorStateMachine
  private var request: Request?
  private var timings: ConnectTimings?
  private var leaseRequest: LeaseRequest?
  private var dial: Dial?
  private var pending: PendingConnection?
  private var timer = Timer()
  /// Whether a server has turned one of the attempts away without a word.
  private var wasTurnedAway = false

  init(along route: Route, with permit: borrowing Permit, upstreams: Upstreams) {
    self.upstreams = upstreams
    self.permit = Permit(copying: permit)
    let plan = FailoverPlan(route, cluster: permit.rule.cluster, health: upstreams.memberHealth)
    machine = ConnectorStateMachine(following: plan)
  }

  /// The route of the current or next attempt.
  var route: Route { machine.plan.route }

  /// Makes one attempt at a connection that is the caller's alone, with nothing spoken on it.
  func openConnection(completion: @escaping (ConnectResult<EstablishedConnection>) -> Void) {
    start(.connection(completion))
  }

  /// Makes one attempt at a UDP socket to the server.
  func openDatagramSocket(completion: @escaping (ConnectResult<DatagramSocket>) -> Void) {
    start(.datagrams(completion))
  }

  /// Makes one attempt at an HTTP exchange, on a pooled connection or a new one.
  func openExchange(_ options: ExchangeOptions, completion: @escaping (ConnectResult<UpstreamExchange>) -> Void) {
    start(.exchange(options, completion))
  }

  /// Gives up the current attempt. A stream that the owner has been given is the owner's to close.
  func cancel() {
    machine.cancel()
    request = nil
    stopConnecting()
  }

  /// Returns the timings of the last attempt, once.
  func takeTimings() -> ConnectTimings? {
    timings.take()
  }

  /// Plans anew with a renewed permit. An attempt that is under way followed the old rules, so the owner restarts it.
  func replan(along route: Route, with permit: borrowing Permit) {
    self.permit = Permit(copying: permit)
    machine.plan = FailoverPlan(
      route, cluster: permit.rule.cluster, health: upstreams.memberHealth, replacing: machine.plan)
  }

  /// Sets the current member of a cluster aside, and returns whether the next attempt would go to another.
  @discardableResult func setMemberAside() -> Bool {
    machine.plan.setMemberAside()
  }

  /// Whether it has waited that long for its turn at the server, and still does.
  func hasBeenQueued(for duration: Interval) -> Bool {
    guard pending != nil || leaseRequest != nil, dial ?? pending?.dial == nil else { return false }
    return timings?.connectionDates.connectStartDate.map { $0 + duration <= .now } ?? false
  }

  func fallBackToHTTP1() {
    machine.plan.fallBackToHTTP1()
  }

  /// Ends an attempt that has taken too long. At a server with a limit, the wait for a turn has a timeout of its own.
  func timerFired() {
    let timeout = Termination(.connectionTimeout, cause: "it took longer than timeouts.connect")
    let hasLimit = permit.rule.maxConnections != nil || upstreams.serverLimits.hasLearntLimit(for: route.countedServer)
    guard hasLimit, let queuedAt = timings?.connectionDates.connectStartDate else { return connectFailed(timeout) }

    let dialledAt = (dial ?? pending?.dial)?.dates.connectStartDate
    let deadline = dialledAt.map { $0 + upstreams.connectTimeout } ?? queuedAt + upstreams.queueTimeout
    if .now < deadline {
      timer.set(after: min(deadline - .now, upstreams.connectTimeout), for: self, on: upstreams.loop)
    } else if dialledAt == nil {
      connectFailed(Termination(.connectionLimitReached, cause: "none of the server's connections came free in time"))
    } else {
      connectFailed(timeout)
    }
  }

  // MARK: The state machine's actions

  private func start(_ request: Request) {
    self.request = request
    timings = ConnectTimings()
    perform(machine.start(with: permit))
  }

  private func perform(_ action: ConnectorStateMachine.Action, addressesExpire expiry: Instant = .never) {
    switch action {
    case .none: break
    case .resolve(let host, let attempt): resolve(host, attempt: attempt)
    case .connect(let addresses): connect(to: addresses, validUntil: expiry)
    case .tryAgain: reportFailure(nil)
    case .fail(let termination): reportFailure(termination)
    }
  }

  private func resolve(_ host: Host, attempt: Int) {
    let now = Instant.now
    timings?.lookupStart = now
    if let known = upstreams.resolver.cachedResult(host, at: now) { return resolved(known, attempt: attempt) }
    upstreams.resolver.lookUp(host.description, for: permit.identity.user) { self.resolved($0, attempt: attempt) }
  }

  private func resolved(_ result: Result<Resolution, ResolutionFailure>, attempt: Int) {
    let action = machine.resolved(result, attempt: attempt, with: permit)
    guard action != .none, case .success(let resolution) = result else { return perform(action) }
    timings?.noteLookupEnd(source: resolution.source)
    perform(action, addressesExpire: resolution.expiry)
  }

  private func connect(to addresses: [SocketAddress], validUntil expiry: Instant) {
    guard let request else { return }
    if case .exchange(let options, let completion) = request,
      let stream = reuseConnection(at: addresses, validUntil: expiry, options: options)
    {
      return succeed(with: UpstreamExchange(stream: stream, isReused: true), completion)
    }

    timer.set(after: upstreams.connectTimeout, for: self, on: upstreams.loop)
    timings?.connectionDates.connectStartDate = .now
    let isTunnel = if case .exchange = request { false } else { true }
    let claim = ConnectionClaim(
      by: permit.identity.user, along: route, addressCount: addresses.count, maxConnections: permit.rule.maxConnections,
      isTunnel: isTunnel)
    switch request {
    case .connection(let completion): dial(addresses, claiming: claim, completion)
    case .datagrams(let completion): openDatagramSocket(to: addresses, claiming: claim, completion)
    case .exchange(_, let completion):
      let pending = upstreams.pool.makePendingConnection(
        for: route, at: addresses, offer: machine.plan.tlsOffer, claim: claim)
      self.pending = pending
      pending.start { [self] result in
        finishConnecting(result.map { UpstreamExchange(stream: $0, isReused: pending.dial == nil) }, completion)
      }
    }
  }

  private func dial(
    _ addresses: [SocketAddress], claiming claim: ConnectionClaim,
    _ completion: @escaping (ConnectResult<EstablishedConnection>) -> Void
  ) {
    requestLease(for: claim) { [self] lease in
      let dial = upstreams.pool.makeDial(for: route, at: addresses)
      self.dial = dial
      dial.start(under: lease) { [self] result in finishConnecting(result, completion) }
    }
  }

  private func openDatagramSocket(
    to addresses: [SocketAddress], claiming claim: ConnectionClaim,
    _ completion: @escaping (ConnectResult<DatagramSocket>) -> Void
  ) {
    requestLease(for: claim) { [self] lease in
      let result = DatagramSocket.open(to: addresses, under: lease, on: upstreams.loop)
      if case .success(let socket) = result {
        timings?.connection = socket.details
        timings?.connectionDates.connectEndDate = .now
      }
      finishConnecting(result, completion)
    }
  }

  /// Waits for the right to open a socket, and fails the attempt if that is refused.
  private func requestLease(for claim: ConnectionClaim, then proceed: @escaping (ConnectionLease) -> Void) {
    let leaseRequest = LeaseRequest(claim, in: upstreams.pool)
    self.leaseRequest = leaseRequest
    leaseRequest.start { [self] result in
      switch result {
      case .success(let lease): proceed(lease)
      case .failure(let failure): connectFailed(Termination(failure))
      }
    }
  }

  private func reuseConnection(at addresses: [SocketAddress], validUntil expiry: Instant, options: ExchangeOptions)
    -> (any OutgoingStream)?
  {
    guard options.mayReuseConnection, let connections = upstreams.pool.connections(along: route) else { return nil }
    if options.cachesPool, machine.plan.isSameForEveryRequest {
      // The route changes when the server is offered HTTP/2 again.
      let routeExpiry = upstreams.http1OnlyServers.expiry(of: route.server) ?? .never
      permit.destination.cachedPool = Destination.CachedPool(
        connections: connections, addresses: addresses, expiry: min(expiry, routeExpiry))
    }
    return connections.reuse(at: addresses, canRepeat: options.isRepeatable)
  }

  private func finishConnecting<Upstream>(
    _ result: Result<Upstream, DialFailure>, _ completion: (ConnectResult<Upstream>) -> Void
  ) {
    switch result {
    case .success(let upstream): succeed(with: upstream, completion)
    case .failure(let failure):
      // A tunnel's server is not taken for full, since its connections may stay open for hours.
      if pending != nil, failure.mayMeanServerIsFull { wasTurnedAway = true }
      connectFailed(Termination(failure))
    }
  }

  private func succeed<Upstream>(with upstream: Upstream, _ completion: (ConnectResult<Upstream>) -> Void) {
    machine.connected()
    request = nil
    stopConnecting()
    completion(.connected(upstream))
  }

  private func connectFailed(_ termination: Termination) {
    let server = route.countedServer
    let user = permit.identity.user
    let action = machine.connectFailed(termination) { [wasTurnedAway, upstreams] in
      wasTurnedAway && upstreams.serverLimits.noteRefusal(of: user, by: server)
    }
    if action != .tryAgain || machine.plan.tlsOffer == .current { wasTurnedAway = false }
    perform(action)
  }

  /// Tells the owner to end its task with `termination`, or to try again if that is nil.
  private func reportFailure(_ termination: Termination?) {
    let request = request.take()
    stopConnecting()
    switch request {
    case .connection(let completion): completion(termination.map { .failed($0) } ?? .tryAgain)
    case .datagrams(let completion): completion(termination.map { .failed($0) } ?? .tryAgain)
    case .exchange(_, let completion): completion(termination.map { .failed($0) } ?? .tryAgain)
    case nil: break
    }
  }

  /// Stops the timer and any dial, and notes how far the dial got.
  private func stopConnecting() {
    timer.cancel(on: upstreams.loop)
    if let dial = dial ?? pending?.dial {
      timings?.connectionDates = dial.dates
      timings?.connection = dial.details
    }
    leaseRequest.take()?.cancel()
    dial.take()?.cancel()
    pending.take()?.cancel()
  }
}
