import FoundationEssentials
import SallyportPolicy
import SallyportSecureStore
import SallyportTransport
import SallyportWire

/// Carries out what a device's standing calls for: it locks the store, ends tasks and tells the app. Its extensions
/// change that standing, for the user, for tasks and for the gateway.
@Network final class DeviceRuntime {
  /// What other threads may read.
  struct Status {
    var state: Device.State = .passwordRequired
    var isReachable = false
    var configuration: AppConfiguration?
    var updateURL: URL?
    var names: (user: String, device: String, app: String)?
  }

  nonisolated let uplink = Uplink(to: Gateway(urls: []), as: nil)
  nonisolated let status = Locked(Status())
  nonisolated let events = Broadcast<Device.Event>()
  nonisolated let secureStore: SecureStore
  let appVersion: String?
  let proxy: URL?
  /// Notified whenever the standing has been acted on.
  let changes = Signal()

  var standing = Standing()
  var signposts = ClientRoutes([])
  var jobs = SlotTable<Job>()
  /// These two are there from the first `unlock` until `lock` or a wipe.
  var membership: Membership?
  var watch: Watch?
  /// How often `lock` or a wipe has ended them.
  var stopCount = 0
  /// How often the gateway has become reachable.
  private(set) var comebacks = 0

  private let countdown = Countdown()
  private var nextLook: Date = .distantFuture
  private var storeHolds = 0

  nonisolated init(store: SecureStore, appVersion: String?, proxy: URL?) {
    secureStore = store
    self.appVersion = appVersion
    self.proxy = proxy
  }

  deinit {
    events.finish()
    Task { @Network [watch, uplink] in
      watch?.stop()
      uplink.close()
    }
  }

  var state: Device.State {
    noteContact()
    return standing.state(at: Date())
  }

  /// Throws unless the device is authorised.
  func check() throws {
    settle()
    if let objection = standing.objection(in: state) { throw objection }
  }

  /// An open stream of events counts as contact, unless the machine has slept, after which it proves nothing.
  func noteContact() {
    if watch?.isLive == true, !standing.prolongContact(until: Date()) { watch?.restart() }
  }

  func setReachable(_ isReachable: Bool) {
    guard status.withLock({ $0.isReachable }) != isReachable else { return }
    status.withLock { $0.isReachable = isReachable }
    if isReachable { comebacks += 1 }
    events.send(.reachability(isReachable: isReachable))
  }

  /// Puts off locking the store, so that an order to lock can be written into it and then holds offline too.
  func holdingStore(_ body: () async throws -> Void) async rethrows {
    storeHolds += 1
    defer {
      storeHolds -= 1
      settle()
    }
    try await body()
  }

  /// A state is announced only once it has been carried out.
  func settle() {
    let state = state
    guard state != .wiped || standing.isWiped else { return }
    standing.lock = standing.lock ?? state.lockLeft
    guard storeHolds == 0 || standing.lock == nil else { return }
    if standing.lock != nil { secureStore.lock() }
    if let objection = standing.objectionToRunningTasks(in: state) { endJobs(with: objection) }
    announce(state)
    changes.notify()
    scheduleLook()
  }

  func endJobs(with error: ClientError?) {
    for job in jobs.members { job.end(with: error) }
  }

  private func announce(_ state: Device.State) {
    let earlier = status.withLock { $0 }
    let view = standing.contact?.view
    let configuration: AppConfiguration? =
      switch state {
      case .wiped: nil
      case .authorized: view?.configuration ?? earlier.configuration
      default: earlier.configuration
      }
    status.withLock { [names] in
      $0.state = state
      $0.configuration = configuration
      $0.names = names ?? $0.names
      $0.updateURL = view?.updateUrl.flatMap { URL(string: $0) }
    }
    if state != earlier.state { events.send(.state(state)) }
    if let configuration, configuration != earlier.configuration { events.send(.configuration(configuration)) }
  }

  private func scheduleLook() {
    guard let membership else { return countdown.cancel() }
    let now = Date()
    let renewal = (standing.contact?.view).flatMap(membership.renewalDate)
    nextLook =
      [nextLook, renewal, standing.nextChange(after: now)].compactMap(\.self).filter { $0 > now }
      .reduce(now + Standing.beat, min)
    countdown.start(Interval(.seconds(nextLook.timeIntervalSince(now)))) { [weak self] in
      guard let self else { return }
      settle()
      if watch?.isLive == true { Task { await self.keepUp() } }
    }
  }
}
