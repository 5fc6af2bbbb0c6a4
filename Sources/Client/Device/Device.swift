public import FoundationEssentials
public import SallyportSecureStore
import SallyportTransport

/// One activation of one app: its identity, its secure store, and its standing with the gateway.
public final class Device: Sendable {
  public enum State: String, Sendable {
    /// As it starts: `unlock` has yet to be called.
    case passwordRequired = "password_required"
    case authorized
    /// It went unused for longer than the administrator allows. `unlock` ends this.
    case idleLocked = "idle_locked"
    /// It has not reached a gateway for longer than the administrator allows. `unlock` ends this once it can.
    case offlineLocked = "offline_locked"
    /// Until an administrator lifts the block, or enables the user again.
    case blocked
    /// By an administrator. `unlock` needs an unlock key from them too.
    case locked
    /// The store has been erased.
    case wiped
    /// The user may not use this app, or this version of it.
    case notEntitled = "not_entitled"
    /// Its certificate is past renewal, or the gateway no longer knows it. It must be activated again.
    case expired
  }

  public enum Event: Sendable, Equatable {
    case state(State)
    case reachability(isReachable: Bool)
    case configuration(AppConfiguration)
    case certificateRenewed(expires: Date)
  }

  public static let libraryVersion = "0.1.0"

  /// The app's own files may go anywhere but `.sallyport`. It is locked and unlocked along with the device.
  public let store: SecureStore
  public let cookies: CookieStorage
  let runtime: DeviceRuntime

  /// Opens a device that has been activated. It starts locked.
  /// - Parameters:
  ///   - directory: Its store.
  ///   - appVersion: Reported to the gateway, which may demand a newer one. Nil keeps the last.
  ///   - proxy: A local proxy on the way to the gateway.
  public convenience init(store directory: String, appVersion: String? = nil, proxy: URL? = nil) throws {
    self.init(try SecureStore(at: directory), appVersion: appVersion, proxy: proxy)
  }

  private init(_ store: SecureStore, appVersion: String?, proxy: URL?) {
    self.store = store
    cookies = CookieStorage(in: store)
    runtime = DeviceRuntime(store: store, appVersion: appVersion, proxy: proxy)
  }

  /// Trades an access key for an identity, and keeps that in the store at `directory`, which is made if there is none.
  /// The device comes back unlocked.
  /// - Parameters:
  ///   - directory: Its store.
  ///   - password: That of the store.
  ///   - gateway: Remembered, apart from its `proxy`.
  ///   - user: As the administrator wrote it.
  ///   - accessKey: In any letter case, with or without dashes.
  ///   - app: The app's id.
  ///   - appVersion: Reported to the gateway.
  ///   - replacing: Whether an identity that the store has already may be replaced. The app's files stay.
  public static func activate(
    store directory: String, password: String, gateway: Gateway, user: String, accessKey: String, app: String,
    appVersion: String? = nil, replacing: Bool = false
  ) async throws -> Device {
    let activation = Activation(gateway: gateway, user: user, accessKey: accessKey, app: app, appVersion: appVersion)
    let store = try await activation.run(in: directory, password: password, replacing: replacing)
    let device = Device(store, appVersion: appVersion, proxy: gateway.proxy)
    try await device.runtime.start()
    return device
  }

  public var state: State { runtime.status.withLock { $0.state } }
  /// Whether it is connected to a gateway.
  public var isReachable: Bool { runtime.status.withLock { $0.isReachable } }
  /// The last that the gateway sent, also when it is offline. Nil until it has been unlocked.
  public var configuration: AppConfiguration? { runtime.status.withLock { $0.configuration } }
  /// Where to get a version that may be used, if the state is `notEntitled` for that reason.
  public var updateURL: URL? { runtime.status.withLock { $0.updateURL } }
  public var id: String? { runtime.status.withLock { $0.names?.device } }
  public var user: String? { runtime.status.withLock { $0.names?.user } }
  public var clientIdentities: ClientIdentities { ClientIdentities(in: store) }

  /// A new stream, which starts with the present state.
  public var events: AsyncStream<Event> { runtime.events.stream { [.state(state)] } }

  /// Opens the store and starts to follow the gateway. A device that was in good standing doesn't wait for the network.
  public func unlock(password: String, unlockKey: String? = nil) async throws {
    try await runtime.unlock(password: password, unlockKey: unlockKey)
  }

  /// Forgets the keys, ends all tasks and disconnects.
  public func lock() async {
    await runtime.stop()
  }

  /// Tells the device that its user is there, which puts off the idle lock. So does starting a task.
  public func noteActivity() {
    Task { @Network [runtime] in runtime.noteActivity() }
  }

  /// A token that the app hands to its server, which has the gateway verify it.
  public func authToken(challenge: String? = nil, server: String? = nil) async throws -> String {
    try await runtime.authToken(challenge: challenge, server: server)
  }
}
