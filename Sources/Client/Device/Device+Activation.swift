import FoundationEssentials
import SallyportDeviceCore
import SallyportDeviceProtocol
import SallyportSecureStore

// Activation with an access key, and its end.

extension Device {
  /// Whether the folder holds the store of a device, so that an app knows which screen to start with. It needs no
  /// password.
  public static func isActivated(store directory: String) -> Bool {
    (try? SecureStore(at: directory))?.isMarkedActivated == true
  }

  /// Whether the store holds a device. It is false once the device has been wiped or deactivated.
  public var isActivated: Bool { !store.isWiped && store.isMarkedActivated }

  /// Trades an access key for an identity, and keeps that in the store at `directory`, which is made if there is none.
  /// The device comes back unlocked.
  ///
  /// If the gateway refuses or can't be reached, a store that this call made is removed. After any other failure the
  /// store stays, so that the same access key and password can be tried again.
  /// - Parameters:
  ///   - directory: The folder of the device's store.
  ///   - password: The store's password.
  ///   - gateway: The gateway to enrol with. The store remembers it, apart from its `proxy`.
  ///   - user: The user's name, as the administrator wrote it.
  ///   - accessKey: The key from the administrator, in any letter case, with or without dashes.
  ///   - app: The app's id.
  ///   - appVersion: The version to report to the gateway.
  ///   - replacing: Whether an identity that the store has already may be replaced. The app's files stay.
  /// - Returns: The device.
  /// - Throws: `ClientError`: `refused` for a wrong user, key or app, `alreadyActivated`, `notEntitled`,
  ///   `passwordRefused`, `gatewayUnreachable` or `gatewayUntrusted`. `SecureStoreError` if the store can't be made or opened.
  public static func activate(
    store directory: String, password: String, gateway: Gateway, user: String, accessKey: String, app: String,
    appVersion: String? = nil, replacing: Bool = false
  ) async throws -> Device {
    try await activate(
      store: directory, password: password, gateway: gateway, user: user, accessKey: accessKey, app: app, name: nil,
      appVersion: appVersion, replacing: replacing)
  }

  /// Activates a device that is listed under `name`. Nil means the machine's host name.
  /// - Throws: The same as `activate` without a name.
  public static func activate(
    store directory: String, password: String, gateway: Gateway, user: String, accessKey: String, app: String,
    name: String?, appVersion: String? = nil, replacing: Bool = false
  ) async throws -> Device {
    try await activate(
      store: directory, secret: StoreSecret(password: password), gateway: gateway, user: user, accessKey: accessKey,
      app: app,
      name: name, appVersion: appVersion, replacing: replacing)
  }

  /// Activates a device whose store has no password, and opens with a key that is saved in `keyStorage`.
  /// - Throws: `ClientError`: `passwordRequired` unless the gateway's policy asks for no password, or
  ///   `keyStorageUnavailable`. Otherwise the same as `activate` with a password.
  public static func activate(
    store directory: String, keyStorage: KeyStorage, gateway: Gateway, user: String, accessKey: String, app: String,
    name: String? = nil, appVersion: String? = nil, replacing: Bool = false
  ) async throws -> Device {
    try await activate(
      store: directory, secret: StoreSecret(password: nil, keyStorage: keyStorage), gateway: gateway, user: user,
      accessKey: accessKey, app: app, name: name,
      appVersion: appVersion, replacing: replacing)
  }

  package static func activate(
    store directory: String, secret: StoreSecret, gateway: Gateway, user: String, accessKey: String, app: String,
    name: String?, appVersion: String?, replacing: Bool
  ) async throws -> Device {
    // What can fail locally is tried first, since the access key is tied to this store once it has been sent.
    if secret.password == nil { try await secret.check(against: passwordPolicy(of: gateway)?.stored) }
    let enrolling = try await EnrollingStore.opening(at: directory, secret: secret, for: gateway)
    let store = enrolling.store
    let activation = DeviceActivation(
      gateways: gateway.urls, trust: TrustedAuthorities(gateway.trust), user: user, app: app, name: name)
    try await mapDeviceError {
      let client = GatewayClient(to: gateway, as: nil, simulator: store.simulator)
      defer { client.close() }
      let environment = DeviceEnvironment(through: client, proxy: gateway.proxy, store: store, appVersion: appVersion)
      do {
        do {
          try await activation.run(with: accessKey, in: environment, replacing: replacing)
        } catch let error as ClientError where error.code.rawValue == StorePasswordResponse.uncheckedOutcome {
          try await secret.check(against: client.passwordPolicy())
          try await activation.run(with: accessKey, in: environment, replacing: replacing, isPasswordChecked: true)
        }
      } catch {
        // If the gateway may have taken the access key, only the device's key in the store can ask for its answer again.
        let failure = error as? ClientError
        let isKeyUnused = !client.hasSentRequest || failure?.isRefusal == true || failure?.code == .passwordRefused
        if isKeyUnused { await enrolling.removeIfNew() }
        throw error
      }
    }
    return try await started(in: store, appVersion: appVersion, proxy: gateway.proxy, secret: secret)
  }

  /// Returns the device of a store that has just been enrolled, once it has tried to reach the gateway and its delegates.
  static func started(in store: SecureStore, appVersion: String?, proxy: URL?, secret: StoreSecret) async throws
    -> Device
  {
    let device = Device(store, appVersion: appVersion, proxy: proxy, keyStorage: secret.keyStorage)
    try await mapDeviceError { try await device.access.runtime.start() }
    await device.access.localApps.waitForBackgroundWork()
    return device
  }

  /// Signs the device out for good. The gateway refuses it from now on and closes its push channels, and then the store
  /// is erased, with the app's files. The state becomes `wiped`, and the folder can take a new activation.
  ///
  /// It also works while the device is blocked, or has locked itself since its last `unlock`.
  /// - Throws: `ClientError`: `passwordRequired` before `unlock` or after `lock()`, or `gatewayUnreachable`, and nothing has then changed.
  ///   `SecureStoreError` if the store can't be erased.
  public func deactivate() async throws {
    try await mapDeviceError { try await access.runtime.deactivate() }
  }
}
