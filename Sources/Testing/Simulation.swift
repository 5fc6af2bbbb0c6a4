public import FoundationEssentials
import Glibc
public import SallyportClient
import SallyportCrypto
public import SallyportSecureStore

/// A gateway, its administrator and the servers behind it, in memory, for an app's tests.
///
/// The app runs the real `Device`, `Session`, `PushChannel` and `SecureStore`. They belong to the simulation because
/// they were given its `gateway` and one of its store folders, so the app needs no code for testing. Nothing reaches the
/// network, passwords are checked at once, and time passes only in `advance`.
///
/// Simulations are independent of each other, so tests can run in parallel. A simulation's folders are removed when it,
/// and every device and store of it, has been released, or else when the program exits.
public final class Simulation: Sendable {
  /// The password of the stores that `makeDevice` and `makeStore` make.
  public static let password = "simulated password"
  /// The one access key that the gateway takes. It works for any user and app, and any number of times.
  public static let accessKey = "SIMUL-ATION-ACCES"
  /// The key that lifts a lock, or recovers a password. It works any number of times.
  public static let unlockKey = "SIMUL-ATION-UNLCK"

  /// Removes the folders of the simulations that something still holds when the tests end, such as a deferred write.
  private static let exitHandler: Int32 = atexit {
    for simulation in RunningSimulations.shared.all { try? FileManager.default.removeItem(atPath: simulation.folder) }
  }

  /// The gateway to activate or sign in at. Its URL alone is enough, for an app that reads that from a setting.
  public let gateway: Gateway
  let simulator: SimulatedGateway

  /// Starts a simulation, whose clock stands at `date`.
  /// - Throws: `ClientError` with the code `localError` if its temporary folder can't be made.
  public init(date: Date = Date()) throws(ClientError) {
    simulator = try SimulatedGateway(date: date)
    gateway = Gateway(simulator.url)
    RunningSimulations.shared.add(simulator)
    _ = Self.exitHandler
  }

  // MARK: Devices

  /// Returns the path of a folder that doesn't exist yet, for an app that activates or opens its device itself.
  public func makeStoreDirectory() -> String {
    "\(simulator.folder)/\(randomText(count: 12))"
  }

  /// Returns a device that is activated, unlocked and connected. Its password is `Simulation.password`.
  /// - Throws: `ClientError` if the simulation refuses an activation now, as after `goOffline()`.
  public func makeDevice(user: String = "erin", app: String = "com.example.app") async throws -> Device {
    let device = try await Device.activate(
      store: makeStoreDirectory(), password: Self.password, gateway: gateway, user: user, accessKey: Self.accessKey,
      app: app)
    // The other devices must hear that the user has this app.
    if await simulator.registry.settings.localApps.isOn { await synchronize() }
    return device
  }

  /// Returns an unlocked store without a device. Its password is `Simulation.password`.
  /// - Throws: `SecureStoreError` if the temporary folder can't be written.
  public func makeStore() throws(SecureStoreError) -> SecureStore {
    try SecureStore.create(at: makeStoreDirectory(), password: Self.password)
  }

  /// Plays the browser: signs the user in at the address that `Device.login` has handed to the app.
  /// - Throws: `ClientError` with the code `badRequest` if no sign-in waits at that address.
  public func signIn(at address: URL, as user: String = "erin") async throws(ClientError) {
    try await simulator.signIn(at: address, as: user)
  }

  /// Returns once each running device has heard the gateway's present state, or has found that it can't be reached.
  ///
  /// Every call that changes the simulation ends with this. A test needs it only after an `unlock`, which doesn't wait
  /// for the gateway.
  public func synchronize() async {
    await simulator.synchronize()
  }

  // MARK: Time and the network

  /// The simulation's present time.
  public var date: Date { simulator.clock.date }

  /// Moves the clock forward in one step. Locks and timeouts that are then due take effect in their order, delayed
  /// responses arrive, and cookies and cached responses age. A device that is connected stays in contact.
  public func advance(by duration: Duration) async {
    await simulator.advance(by: duration)
  }

  /// Cuts all connections, and makes the gateway unreachable until `goOnline()`.
  public func goOffline() async {
    await simulator.setReachable(false)
  }

  /// Makes the gateway reachable again, and returns once the running devices have connected.
  public func goOnline() async {
    await simulator.setReachable(true)
  }
}
