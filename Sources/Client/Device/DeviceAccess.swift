import FoundationEssentials
import SallyportDeviceCore
import SallyportPolicy
import SallyportSecureStore
import SallyportTransport
import SallyportWire

/// Access to the gateway as an activated device. It runs a `DeviceRuntime` on the client's loop, and turns the runtime's
/// errors into `ClientError`s.
@NetworkActor final class DeviceAccess: GatewayAccess {
  nonisolated let gatewayClient: GatewayClient
  nonisolated let observer: DeviceObserver
  nonisolated let logger: ActivityLogger
  private nonisolated let secureStore: SecureStore
  nonisolated let appVersion: String?
  nonisolated let proxy: URL?
  nonisolated let keyStorage: KeyStorage
  private let storedRuntime = LoopBound<DeviceRuntime>()

  nonisolated init(store: SecureStore, appVersion: String?, proxy: URL?, keyStorage: KeyStorage = .automatic) {
    self.keyStorage = keyStorage
    secureStore = store
    self.appVersion = appVersion
    self.proxy = proxy
    gatewayClient = GatewayClient(to: Gateway(urls: []), as: nil, simulator: store.simulator)
    logger = ActivityLogger(in: store, clock: gatewayClient.clock, appVersion: appVersion)
    observer = DeviceObserver(logger: logger, localApps: LocalApps(store: store, clock: gatewayClient.clock))
    store.observeWipe { [weak self] in
      guard let self else { return }
      observer.noteWipe()
      Task { @NetworkActor in runtime.followStore() }
    }
  }

  var runtime: DeviceRuntime {
    storedRuntime.value {
      let environment = DeviceEnvironment(
        through: gatewayClient, proxy: proxy, store: secureStore, appVersion: appVersion, keyStorage: keyStorage)
      logger.attach(to: environment)
      let runtime = DeviceRuntime(in: environment, delegate: observer)
      localApps.attach(runtime)
      gatewayClient.simulator?.attach(runtime)
      return runtime
    }
  }

  nonisolated var store: SecureStore? { secureStore }
  nonisolated var localApps: LocalApps { observer.localApps }
  var names: DeviceNames? { runtime.names }

  func admit(_ job: Job) async throws {
    try await mapDeviceError {
      do { try await runtime.authorize() } catch {
        guard await localApps.follower.reopen() else { throw error }
        try await runtime.authorize()
      }
    }
    observer.track(job)
  }

  func routeMode(to server: Endpoint, since start: Instant) async throws -> ClientRoutes.RouteMode {
    do { return try await runtime.routeMode(to: server, since: start) } catch { throw ClientError(wrapping: error) }
  }

  func rootCause(of error: any Error) async -> any Error {
    let cause = await runtime.rootCause(of: error)
    return (cause as? DeviceError).map(ClientError.init) ?? cause
  }
}

/// Passes what a `DeviceRuntime` reports on to the app and to the device's tasks.
@NetworkActor final class DeviceObserver: @NetworkActor DeviceDelegate {
  nonisolated let events = EventBroadcaster<Device.Event>()
  nonisolated let compliance = ComplianceEvents()
  nonisolated let localApps: LocalApps
  private nonisolated let published = Locked(DeviceSnapshot())
  private var jobs = SlotTable<Job>()
  private let logger: ActivityLogger

  nonisolated init(logger: ActivityLogger, localApps: LocalApps) {
    self.logger = logger
    self.localApps = localApps
  }

  deinit {
    events.finish()
  }

  nonisolated var snapshot: DeviceSnapshot { published.withLock { $0 } }

  /// Includes the job in `abortTasks` until it ends.
  func track(_ job: Job) {
    let slot = jobs.insert(job)
    job.atEnd { self.jobs.remove(at: slot) }
  }

  /// Shows the state `wiped` as soon as the app's own call of `wipe` returns. The runtime follows on its own thread.
  nonisolated func noteWipe() {
    published.withLock { $0.state = .wiped }
  }

  func publish(_ snapshot: DeviceSnapshot) {
    published.withLock { if $0.state != .wiped || snapshot.state == .wiped { $0 = snapshot } }
    compliance.follow(snapshot)
    logger.follow(snapshot)
    localApps.follow(snapshot)
  }

  func userWasActive() {
    localApps.follower.userWasActive()
  }

  func note(_ entry: ActivityEntry) {
    logger.note(entry)
  }

  func deliver(_ event: DeviceEvent) {
    logger.note(event)
    switch event {
    case .state(let state): events.send(.state(Device.State(state)))
    case .reachability(let isReachable): events.send(.reachability(isReachable: isReachable))
    case .configuration(let configuration): events.send(.configuration(AppConfiguration(configuration)))
    case .certificateRenewed(let expires): events.send(.certificateRenewed(expires: expires))
    }
  }

  func abortTasks(with error: DeviceError) {
    for job in jobs.members { job.end(with: ClientError(error)) }
  }
}
