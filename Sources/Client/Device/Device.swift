public import FoundationEssentials
import SallyportDeviceCore
public import SallyportSecureStore

/// One activation of one app: its identity, its secure store, and its state at the gateway.
public final class Device: Sendable {
  /// Whether a device may be used, and if not, why.
  public enum State: String, Sendable {
    /// The initial state: `unlock` has not been called yet. It is also the state while `needsNewPassword` is true.
    case passwordRequired = "password_required"
    /// The store is open, and tasks may start.
    case authorized
    /// It went unused for longer than the administrator allows. `unlock` ends this.
    case idleLocked = "idle_locked"
    /// It has not reached a gateway for longer than the administrator allows. `unlock` ends this once it can.
    case offlineLocked = "offline_locked"
    /// An administrator has blocked the device or disabled its user, which lasts until they lift that. Or it breaks a
    /// compliance rule: see `violations`.
    case blocked
    /// An administrator, or too many wrong passwords, have locked the device. `unlock` also needs an unlock key.
    case locked
    /// The store has been erased, by an administrator's order, `deactivate()` or `store.wipe()`.
    case wiped
    /// The user may not use this app, or this version of it, or must sign in or activate it again: see `needsSignIn`
    /// and `needsActivation`.
    case notEntitled = "not_entitled"
    /// Its certificate is past renewal, or the gateway no longer knows it. It must be activated again.
    case expired
  }

  /// A change that `events` reports.
  public enum Event: Sendable, Equatable {
    /// The device has this state now.
    case state(State)
    /// The device has reached a gateway, or lost it.
    case reachability(isReachable: Bool)
    /// The administrator's settings for the app have arrived or changed.
    case configuration(AppConfiguration)
    /// The device has renewed its certificate.
    case certificateRenewed(expires: Date)
  }

  /// The version of this library, which the device reports to its gateway.
  public static let libraryVersion = "0.2.0"

  /// The device's secure store, which is locked and unlocked along with it. The app's own files may go anywhere but
  /// `.sallyport`.
  public let store: SecureStore
  /// The cookies that the device's sessions share.
  public let cookies: CookieStorage
  let access: DeviceAccess

  /// Opens a device that has been activated. It starts locked.
  /// - Parameters:
  ///   - directory: The folder of the device's store.
  ///   - appVersion: The version to report to the gateway, which may demand a newer one. Nil keeps the last.
  ///   - proxy: A local proxy on the way to the gateway.
  /// - Throws: `SecureStoreError` of the kind `notFound` if the folder holds no store.
  public convenience init(store directory: String, appVersion: String? = nil, proxy: URL? = nil) throws {
    try self.init(store: directory, keyStorage: .automatic, appVersion: appVersion, proxy: proxy)
  }

  /// Opens a device that saves a key in `keyStorage`, if the administrator's policy asks for one.
  /// - Throws: `SecureStoreError` of the kind `notFound` if the folder holds no store.
  public convenience init(store directory: String, keyStorage: KeyStorage, appVersion: String? = nil, proxy: URL? = nil)
    throws
  {
    self.init(try SecureStore(at: directory), appVersion: appVersion, proxy: proxy, keyStorage: keyStorage)
  }

  init(_ store: SecureStore, appVersion: String?, proxy: URL?, keyStorage: KeyStorage = .automatic) {
    self.store = store
    access = DeviceAccess(store: store, appVersion: appVersion, proxy: proxy, keyStorage: keyStorage)
    cookies = CookieStorage(in: store, clock: access.clock)
  }

  /// The state at this moment. `events` reports each change.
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
  /// Whether the gateway refuses the device because the app that vouched for it has ended. Its state is then `notEntitled`,
  /// or a lock. Its store still opens, and `activate` with `replacing` keeps the files.
  public var needsActivation: Bool { snapshot.needsActivation }
  /// The id under which the gateway lists the device. It is nil until the device has been unlocked.
  public var id: String? { snapshot.names?.device }
  /// The name of the device's user. It is nil until the device has been unlocked.
  public var user: String? { snapshot.names?.user }
  /// Whether the device belongs to a `Simulation` of `SallyportTesting`, and so reaches no gateway or server.
  public var isSimulated: Bool { store.simulation != nil }
  /// The client certificates in the store, which the device's sessions show to servers that ask.
  public var clientIdentities: ClientIdentities { ClientIdentities(in: store) }

  /// A new stream of the device's events, which starts with the current state.
  public var events: AsyncStream<Event> { access.observer.events.stream { [.state(state)] } }

  /// Opens the store and connects to the gateway. A device that was authorised when it was last in contact doesn't wait
  /// for the network.
  /// - Parameters:
  ///   - password: The store's password.
  ///   - unlockKey: The administrator's key, if the state is `locked`.
  /// - Throws: `SecureStoreError` of the kind `wrongPassword`. `ClientError`: `deviceLocked`, `refused` for a wrong unlock
  ///   key, `passwordChangeRequired`, `offlineTooLong`, `deviceWiped` or `notActivated`.
  public func unlock(password: String, unlockKey: String? = nil) async throws {
    try await mapDeviceError { try await access.runtime.unlock(password: password, unlockKey: unlockKey) }
    // A lock that the device didn't choose has come before their write.
    cookies.scheduleRotations()
  }

  /// Forgets the keys, ends all tasks and disconnects. The apps that this one has unlocked as their delegate lock too.
  public func lock() async {
    await DeferredWrites.finish(beforeLocking: store)
    await lockOnLoop()
    await access.localApps.waitForBackgroundWork()
  }

  /// Tells the device that its user is there, which postpones the idle lock. So does starting a task.
  public func noteActivity() {
    Task { @NetworkActor [access] in access.runtime.noteActivity() }
  }

  /// Returns a token that the app hands to its server, which has the gateway verify it.
  /// - Parameters:
  ///   - challenge: A text from the server, which the token then carries, so that an older token can't stand in.
  ///   - server: The name of the server that the token is for.
  /// - Returns: The token.
  /// - Throws: `ClientError`: `gatewayUnreachable`, or the code of a state other than `authorized`.
  public func authToken(challenge: String? = nil, server: String? = nil) async throws -> String {
    try await mapDeviceError { try await access.runtime.authToken(challenge: challenge, server: server) }
  }

  var snapshot: DeviceSnapshot { access.observer.snapshot }

  @NetworkActor private func lockOnLoop() {
    access.runtime.lock()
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
