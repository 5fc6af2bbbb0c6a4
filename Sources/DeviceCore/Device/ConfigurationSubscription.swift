import FoundationEssentials
import SallyportDeviceProtocol
import SallyportPolicy
import SallyportWire

/// Keeps a device's stream of views from the gateway open, and reconnects with back-off when it breaks.
final class ConfigurationSubscription {
  private enum Phase {
    /// It is connecting, or waiting for a view, or applying one.
    case pending
    /// The device has applied the gateway's current view.
    case live
    /// Everything that the open stream has said, or may still say, is out of date.
    case stale
    /// It is waiting to reconnect.
    case backingOff
  }

  /// A stream that ends sooner than this is not opened again at once.
  private static let stableLifetime: Interval = .seconds(1)
  /// How often a back-off looks for a change of network.
  private static let networkCheckInterval: Duration = .seconds(2)

  private let scheduler: any DeviceScheduler
  private let transport: any DeviceTransport
  private let start: Instant
  /// Notified when a view has been applied, an attempt has ended or the back-off is cut short.
  private let changed: AsyncCondition
  private weak var runtime: DeviceRuntime?
  private var phase = Phase.pending
  private var lastFailure: (error: any Error, at: Instant)?
  private var task: Task<Void, Never>?
  private var reader: EventStreamReader?

  init(for runtime: DeviceRuntime) {
    self.runtime = runtime
    scheduler = runtime.scheduler
    transport = runtime.transport
    start = scheduler.now
    changed = AsyncCondition(on: scheduler)
    task = scheduler.spawn { await self.run() }
  }

  var isLive: Bool { phase == .live }

  func stop() {
    task.take()?.cancel()
    restart()
    changed.notify()
  }

  /// Opens a new stream at once, as after a renewal.
  func restart() {
    endBackoff()
    phase = .stale
    reader?.close()
  }

  /// Waits until the subscription is live, and returns nil; or until an attempt that ends after `start` has failed, and
  /// returns its error. It cuts a back-off short.
  func waitUntilLive(orFailureSince start: Instant) async throws -> (any Error)? {
    if failure(since: start) == nil { endBackoff() }
    try await changed.wait { isLive || task == nil || failure(since: start) != nil }
    return isLive ? nil : failure(since: start) ?? DeviceError.cancelled
  }

  /// Waits until the subscription is live, unless an attempt has ever failed.
  func waitForFirstAttempt() async throws {
    _ = try await waitUntilLive(orFailureSince: start)
  }

  private func failure(since start: Instant) -> (any Error)? {
    lastFailure.flatMap { $0.at >= start ? $0.error : nil }
  }

  private func endBackoff() {
    guard phase == .backingOff else { return }
    phase = .pending
    changed.notify()
  }

  private func run() async {
    var backoff = Backoff()
    while !Task.isCancelled {
      let began = scheduler.now
      phase = .pending
      let network = NetworkState(of: transport, on: scheduler)
      var failure: (any Error)?
      do { try await readViews() } catch { failure = error }
      runtime?.refreshContact()
      let wasLive = phase == .live
      let wasStale = phase == .stale
      phase = .pending
      // A live stream that breaks says nothing yet about whether a new one can be opened.
      if let failure, !wasLive, !Task.isCancelled, !wasStale || (failure as? any DeviceCallError)?.isGatewayDown == true
      {
        lastFailure = (failure, scheduler.now)
        runtime?.subscriptionFailed(with: failure)
      }
      changed.notify()
      let wasStable = wasLive && scheduler.now - began > Self.stableLifetime
      if wasStable { backoff = Backoff() }
      // The gateway ends the stream cleanly when it drains, and its successor is already there.
      if wasStale || (wasStable && failure == nil) { continue }
      // A network that has just come up may need a few more attempts, which must not be far apart either.
      if await backOff(for: backoff.next(random: scheduler.random), unlessChanged: network) { backoff = Backoff() }
    }
  }

  /// Waits for `delay`, or until the back-off is cut short. Returns true early if the network has changed.
  private func backOff(for delay: Duration, unlessChanged network: NetworkState) async -> Bool {
    phase = .backingOff
    var remaining = delay
    while remaining > .zero, phase == .backingOff, !Task.isCancelled {
      let step = min(remaining, Self.networkCheckInterval)
      remaining -= step
      try? await changed.wait(atMost: step) { phase != .backingOff }
      if NetworkState(of: transport, on: scheduler).hasChanged(since: network) { return true }
    }
    return false
  }

  private func readViews() async throws {
    let query = runtime.map { Self.query(reporting: $0.environment, claims: $0.claimsToReport()) }
    let reader = EventStreamReader(
      try await transport.openEventStream(at: .configuration, query: query, lastEventID: nil))
    self.reader = reader
    defer { reader.close() }
    while phase != .stale, let event = try await reader.next() {
      guard event.name == .configuration, phase != .stale else { continue }
      phase = .pending
      try await runtime?.apply(DeviceView(fromGateway: Data(event.data)))
      if phase != .stale { phase = .live }
      changed.notify()
    }
    guard phase != .pending else { throw DeviceError.streamEndedBeforeFirstEvent }
  }

  private static func query(reporting environment: DeviceEnvironment, claims: DeviceClaims?) -> String {
    var items = [URLQueryItem(name: DeviceEndpoint.libraryVersionParameter, value: environment.libraryVersion)]
    if let version = environment.appVersion {
      items.append(URLQueryItem(name: DeviceEndpoint.appVersionParameter, value: version))
    }
    if let id = environment.machine.id {
      items.append(URLQueryItem(name: DeviceEndpoint.machineIDParameter, value: id))
    }
    items += (claims?.parameters ?? []).map { URLQueryItem(name: $0.name, value: $0.value) }
    var components = URLComponents()
    components.queryItems = items
    return (components.percentEncodedQuery ?? "").replacing("+", with: "%2B")
  }
}
