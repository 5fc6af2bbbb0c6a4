public import FoundationEssentials
import SallyportDeviceCore
public import SallyportSecureStore

/// One activation of one app: its identity, its secure store, and its state at the gateway.
public final class Device: Sendable {
  public enum State: String, Sendable {
    /// The initial state: `unlock` has not been called yet.
    case passwordRequired = "password_required"
    case authorized
    /// It went unused for longer than the administrator allows. `unlock` ends this.
    case idleLocked = "idle_locked"
    /// It has not reached a gateway for longer than the administrator allows. `unlock` ends this once it can.
    case offlineLocked = "offline_locked"
    /// An administrator has blocked the device or disabled its user. It lasts until they lift that.
    case blocked
    /// An administrator has locked the device. `unlock` also needs an unlock key from them.
    case locked
    /// The store has been erased.
    case wiped
    /// The user may not use this app, or this version of it, or must sign in again: see `needsSignIn`.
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

  public static let libraryVersion = "0.2.0"

  /// The device's secure store, which is locked and unlocked along with it. The app's own files may go anywhere but
  /// `.sallyport`.
  public let store: SecureStore
  public let cookies: CookieStorage
  let access: DeviceAccess

  /// Opens a device that has been activated. It starts locked.
  /// - Parameters:
  ///   - directory: The folder of the device's store.
  ///   - appVersion: The version to report to the gateway, which may demand a newer one. Nil keeps the last.
  ///   - proxy: A local proxy on the way to the gateway.
  public convenience init(store directory: String, appVersion: String? = nil, proxy: URL? = nil) throws {
    self.init(try SecureStore(at: directory), appVersion: appVersion, proxy: proxy)
  }

  init(_ store: SecureStore, appVersion: String?, proxy: URL?) {
    self.store = store
    access = DeviceAccess(store: store, appVersion: appVersion, proxy: proxy)
    cookies = CookieStorage(in: store, clock: access.clock)
  }

  /// Trades an access key for an identity, and keeps that in the store at `directory`, which is made if there is none.
  /// The device comes back unlocked. If it fails, it may be called again with the same store and access key.
  /// - Parameters:
  ///   - directory: The folder of the device's store.
  ///   - password: The store's password.
  ///   - gateway: The gateway to enrol with. The store remembers it, apart from its `proxy`.
  ///   - user: The user's name, as the administrator wrote it.
  ///   - accessKey: The key from the administrator, in any letter case, with or without dashes.
  ///   - app: The app's id.
  ///   - appVersion: The version to report to the gateway.
  ///   - replacing: Whether an identity that the store has already may be replaced. The app's files stay.
  public static func activate(
    store directory: String, password: String, gateway: Gateway, user: String, accessKey: String, app: String,
    appVersion: String? = nil, replacing: Bool = false
  ) async throws -> Device {
    try await activate(
      store: directory, password: password, gateway: gateway, user: user, accessKey: accessKey, app: app, name: nil,
      appVersion: appVersion, replacing: replacing)
  }

  /// Activates a device that is listed under `name`. Nil means the machine's host name.
  public static func activate(
    store directory: String, password: String, gateway: Gateway, user: String, accessKey: String, app: String,
    name: String?, appVersion: String? = nil, replacing: Bool = false
  ) async throws -> Device {
    // What can fail locally is tried first, since the access key is tied to this store once it has been sent.
    _ = try gateway.servers()
    let store = try await blocking {
      _ = try gateway.trust.profile()
      return try openOrCreateStore(at: directory, password: password)
    }
    let activation = DeviceActivation(
      gateways: gateway.urls, trust: TrustedAuthorities(gateway.trust), user: user, accessKey: accessKey, app: app,
      name: name)
    try await mapDeviceError {
      let client = GatewayClient(to: gateway, as: nil)
      defer { client.close() }
      let environment = DeviceEnvironment(through: client, proxy: gateway.proxy, store: store, appVersion: appVersion)
      try await activation.run(in: environment, replacing: replacing)
    }
    let device = Device(store, appVersion: appVersion, proxy: gateway.proxy)
    try await mapDeviceError { try await device.access.runtime.start() }
    return device
  }

  public var state: State { State(snapshot.state) }
  /// Whether it is connected to a gateway.
  public var isReachable: Bool { snapshot.isReachable }
  /// The last configuration that the gateway sent, which is also available offline. It is nil until the device has been
  /// unlocked.
  public var configuration: AppConfiguration? { snapshot.configuration.map(AppConfiguration.init) }
  /// Where to get a version that may be used, if the state is `notEntitled` for that reason.
  public var updateURL: URL? { snapshot.updateURL }
  /// When the gateway stops serving the device unless its user has signed in again, or nil if there is no such time.
  public var signInBy: Date? { snapshot.signInBy }
  /// Whether the gateway refuses the device until `login` has succeeded. Its state is then `notEntitled`, or a lock.
  public var needsSignIn: Bool { snapshot.needsSignIn }
  public var id: String? { snapshot.names?.device }
  public var user: String? { snapshot.names?.user }
  public var clientIdentities: ClientIdentities { ClientIdentities(in: store) }

  /// A new stream of the device's events, which starts with the current state.
  public var events: AsyncStream<Event> { access.observer.events.stream { [.state(state)] } }

  /// Opens the store and connects to the gateway. A device that was authorised when it was last in contact doesn't wait
  /// for the network.
  public func unlock(password: String, unlockKey: String? = nil) async throws {
    try await mapDeviceError { try await access.runtime.unlock(password: password, unlockKey: unlockKey) }
  }

  /// Forgets the keys, ends all tasks and disconnects.
  public func lock() async {
    await lockOnLoop()
  }

  /// Tells the device that its user is there, which postpones the idle lock. So does starting a task.
  public func noteActivity() {
    Task { @NetworkActor [access] in access.runtime.noteActivity() }
  }

  /// Returns a token that the app hands to its server, which has the gateway verify it.
  public func authToken(challenge: String? = nil, server: String? = nil) async throws -> String {
    try await mapDeviceError { try await access.runtime.authToken(challenge: challenge, server: server) }
  }

  var snapshot: DeviceSnapshot { access.observer.snapshot }

  @NetworkActor private func lockOnLoop() {
    access.runtime.lock()
  }

  private static func openOrCreateStore(at directory: String, password: String) throws -> SecureStore {
    guard SecureStore.exists(at: directory) else { return try SecureStore.create(at: directory, password: password) }
    let store = try SecureStore(at: directory)
    try store.unlock(password: password)
    return store
  }
}

extension Device.State {
  init(_ state: DeviceState) {
    self =
      switch state {
      case .passwordRequired: .passwordRequired
      case .authorized: .authorized
      case .idleLocked: .idleLocked
      case .offlineLocked: .offlineLocked
      case .blocked: .blocked
      case .locked: .locked
      case .wiped: .wiped
      case .notEntitled: .notEntitled
      case .expired: .expired
      }
  }
}
