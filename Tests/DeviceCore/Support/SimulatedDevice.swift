import FoundationEssentials
import SallyportDeviceProtocol
import SallyportPolicy
import SallyportWire

@testable import SallyportDeviceCore

/// Records what a device tells its app.
final class RecordingDelegate: DeviceDelegate {
  private(set) var snapshot = DeviceSnapshot()
  private(set) var events: [DeviceEvent] = []
  private(set) var aborts: [DeviceError] = []
  private(set) var entries: [String] = []
  var onEvent: (DeviceEvent) -> Void = { _ in }

  var states: [DeviceState] { events.compactMap { if case .state(let state) = $0 { state } else { nil } } }

  func publish(_ snapshot: DeviceSnapshot) { self.snapshot = snapshot }
  func userWasActive() {}

  func abortTasks(with error: DeviceError) { aborts.append(error) }
  func note(_ entry: ActivityEntry) { entries.append(entry.text) }

  func deliver(_ event: DeviceEvent) {
    events.append(event)
    onEvent(event)
  }

  func clear() {
    events = []
    aborts = []
  }
}

/// The real `DeviceRuntime`, on a simulated clock, gateway and store.
final class SimulatedDevice {
  static let gatewayURL = URL(string: "https://gateway.test")!
  static let server = Endpoint(.name("app.test"), port: 443)

  let clock = SimulatedScheduler()
  let storage = MemoryStorage()
  let gateway: MemoryGateway
  let environment: DeviceEnvironment
  private(set) var app = RecordingDelegate()
  var runtime: DeviceRuntime!

  /// Makes a device that has not been activated.
  init(appVersion: String? = nil) {
    gateway = MemoryGateway(on: clock)
    environment = DeviceEnvironment(
      scheduler: clock, transport: gateway, storage: storage, passwords: UngovernedPasswords(), keys: NumberedKeys(),
      appVersion: appVersion,
      libraryVersion: "0.1.0", machine: MachineDescription(name: "laptop", os: "Debian"))
    runtime = DeviceRuntime(in: environment, delegate: app)
  }

  /// Returns a device that has just been activated and is connected, with no events recorded yet.
  static func connected(_ configure: (inout DeviceView) -> Void = { _ in }) throws -> SimulatedDevice {
    let device = SimulatedDevice()
    try device.activate()
    configure(&device.gateway.view)
    try device.clock.run { try await device.runtime.start() }
    device.app.clear()
    return device
  }

  var state: DeviceState { app.snapshot.state }

  func activate(replacing: Bool = false) throws {
    try startActivation(replacing: replacing).value()
  }

  func startActivation(replacing: Bool = false) -> PendingCall<Void> {
    let activation = DeviceActivation(
      gateways: [Self.gatewayURL], trust: TrustedAuthorities(pem: "CA1", includesSystem: true), user: "Erin",
      app: "mail", name: nil)
    return clock.start { try await activation.run(with: "access-key", in: self.environment, replacing: replacing) }
  }

  /// Ends the app's process and starts another, which has only what is in the store.
  func restart() {
    lock()
    app = RecordingDelegate()
    runtime = DeviceRuntime(in: environment, delegate: app)
  }

  func startUnlock(password: String = MemoryStorage.password, key: String? = nil) -> PendingCall<Void> {
    clock.start { try await self.runtime.unlock(password: password, unlockKey: key) }
  }

  func unlock(password: String = MemoryStorage.password, key: String? = nil) throws {
    try startUnlock(password: password, key: key).value()
  }

  func lock() {
    runtime.lock()
    clock.runUntilIdle()
  }

  /// Asks whether a task may start.
  func authorize() throws {
    try clock.run { try await self.runtime.authorize() }
  }

  func routeMode() throws -> ClientRoutes.RouteMode {
    try clock.run { try await self.runtime.routeMode(to: Self.server, since: self.clock.now) }
  }
}
