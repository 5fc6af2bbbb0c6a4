import SallyportMetrics
import SallyportPolicy
import SallyportTransport
import SallyportWire

/// One try at reaching a server: resolve, check the addresses, then dial or reuse. It keeps that try's metrics.
final class Attempt: AlarmOwner {
  enum Need {
    /// A connection of its own, with nothing spoken on it.
    case link
    case exchange(canRepeat: Bool, mayReuse: Bool)
  }

  @exclusivity(unchecked) var metrics: TransactionMetrics

  private let worker: Worker
  private let route: Route
  private let rule: Rule
  private let need: Need
  private let offer: TLSClientProfile.Offer
  /// Nil once it has been told the result, or has lost interest.
  private var owner: Transaction?
  private var dial: Dial?
  private var pending: PendingConnection?
  private var alarm: Alarm = Alarm()

  init(
    _ need: Need, along route: Route, offer: TLSClientProfile.Offer = .current, for owner: Transaction,
    since start: Instant
  ) {
    self.worker = owner.worker
    self.route = route
    self.rule = owner.permit.rule
    self.need = need
    self.offer = offer
    self.owner = owner
    metrics = TransactionMetrics(fetchStartDate: start)
  }

  /// For a warm request, the owner has its stream before this returns.
  func start() {
    let now = Instant.now
    metrics.domainLookupStartDate = now
    if let known = worker.resolver.known(route.server.host, at: now) { return resolved(known) }
    worker.resolver.lookUp(route.server.host.description, completion: resolved)
  }

  /// Stops whatever is under way, and notes how far it got.
  func cancel() {
    owner = nil
    alarm.cancel(on: worker.loop)
    if let dial = dial ?? pending?.dial { (metrics.connectionDates, metrics.connection) = (dial.dates, dial.details) }
    dial.take()?.cancel()
    pending.take()?.cancel()
  }

  func alarmRang() {
    fail(Ending(.connectionTimeout, cause: "it took longer than timeouts.connect"))
  }

  private func resolved(_ result: Result<Resolution, ResolutionFailure>) {
    guard owner != nil else { return }
    let resolution: Resolution
    do { resolution = try result.get() } catch { return fail(Ending(error)) }
    let addresses = permitted(of: resolution)
    if case .exchange(let canRepeat, mayReuse: true) = need,
      let stream = worker.pool.reuse(route, at: addresses, canRepeat: canRepeat)
    {
      return succeed(with: stream, isReused: true)
    }

    metrics.domainLookupEndDate = .now
    metrics.domainResolutionProtocol = resolution.source == .udp ? .udp : resolution.source == .tcp ? .tcp : .unknown
    guard !addresses.isEmpty else {
      let list = resolution.addresses.map(\.description).joined(separator: ", ")
      return fail(Ending(.addressProhibited, cause: "the server is at \(list)"))
    }
    connect(to: addresses)
  }

  private func permitted(of resolution: Resolution) -> [SocketAddress] {
    resolution.addresses.compactMap { address in
      let candidate = SocketAddress(address, port: route.server.port)
      return worker.deployment.addressGuard.permits(candidate, under: rule, isFromHosts: resolution.source == .hosts)
        ? candidate : nil
    }
  }

  private func connect(to addresses: [SocketAddress]) {
    alarm.set(after: worker.timeouts.connect, for: self, on: worker.loop)
    metrics.connectionDates.connectStartDate = .now
    switch need {
    case .link:
      let dial = Dial(route, at: addresses, on: worker.loop)
      self.dial = dial
      dial.start { [self] result in
        do throws(DialFailure) { succeed(with: try result.get()) } catch { fail(Ending(error)) }
      }
    case .exchange:
      let pending = worker.pool.connection(for: route, at: addresses, offer: offer)
      self.pending = pending
      pending.start { [self] result in
        do throws(DialFailure) { succeed(with: try result.get(), isReused: pending.dial == nil) } catch {
          fail(Ending(error))
        }
      }
    }
  }

  private func succeed(with link: Link) {
    metrics.resourceFetchType = .networkLoad
    conclude()?.connected(through: link.stream)
  }

  private func succeed(with stream: any OutgoingStream, isReused: Bool) {
    let owner = conclude()
    (metrics.resourceFetchType, metrics.isReusedConnection) = (.networkLoad, isReused)
    metrics.connection = stream.connectionDetails
    if isReused {
      (metrics.domainLookupStartDate, metrics.domainLookupEndDate) = (nil, nil)
      (metrics.connectionDates, metrics.domainResolutionProtocol) = (ConnectionDates(), .unknown)
    }
    owner?.connected(to: stream)
  }

  private func fail(_ ending: Ending) {
    conclude()?.attemptFailed(ending)
  }

  private func conclude() -> Transaction? {
    defer { cancel() }
    return owner
  }
}
