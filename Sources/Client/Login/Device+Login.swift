public import FoundationEssentials
import SallyportDeviceCore
import SallyportSecureStore

// Signing in through the company's identity provider.

extension Device {
  /// Has the user sign in with a browser on this machine, and keeps the device's identity in the store at `directory`,
  /// which is made if there is none. The device comes back unlocked.
  ///
  /// If the store is enrolled, the same device signs in again and keeps its files. A call that fails or is cancelled
  /// leaves the store as it was, or leaves none.
  /// - Parameters:
  ///   - directory: The folder of the device's store.
  ///   - password: The store's password.
  ///   - gateway: The gateway. An enrolled store uses its own URLs if this has none, and its own CAs in place of
  ///     `Trust.system`.
  ///   - app: The app's id. Nil means that of an enrolled store, or else `sallyport`.
  ///   - name: The name under which a new device is listed. Nil means the machine's host name.
  ///   - appVersion: The version to report to the gateway.
  ///   - replacing: Whether an enrolled store gets a new device, as another user, app or gateway needs. Its files stay.
  ///   - timeout: How long the user may take.
  ///   - open: Shows the address in a browser. It need not return, and an error from it ends the sign-in.
  /// - Returns: The device.
  /// - Throws: `ClientError`: `refused`, `passwordRefused`, `timedOut`, `cancelled`, `alreadyActivated` if the store is another user's, app's
  ///   or gateway's, `gatewayUnreachable` or `gatewayUntrusted`. `SecureStoreError` if the store can't be made or opened.
  ///   What `open` throws.
  public static func login(
    store directory: String, password: String, gateway: Gateway, app: String? = nil, name: String? = nil,
    appVersion: String? = nil, replacing: Bool = false, timeout: Duration = .seconds(600),
    open: @escaping @Sendable (URL) async throws -> Void
  ) async throws -> Device {
    try await login(
      store: directory, secret: StoreSecret(password: password), gateway: gateway, app: app, name: name,
      appVersion: appVersion,
      replacing: replacing, timeout: timeout, open: open)
  }

  /// Signs in a device whose store has no password, and opens with a key that is saved in `keyStorage`.
  /// - Throws: `ClientError`: `passwordRequired` unless the gateway's policy asks for no password, or
  ///   `keyStorageUnavailable`. Otherwise the same as `login` with a password.
  public static func login(
    store directory: String, keyStorage: KeyStorage, gateway: Gateway, app: String? = nil, name: String? = nil,
    appVersion: String? = nil, replacing: Bool = false, timeout: Duration = .seconds(600),
    open: @escaping @Sendable (URL) async throws -> Void
  ) async throws -> Device {
    try await login(
      store: directory, secret: StoreSecret(password: nil, keyStorage: keyStorage), gateway: gateway, app: app,
      name: name, appVersion: appVersion,
      replacing: replacing, timeout: timeout, open: open)
  }

  package static func login(
    store directory: String, secret: StoreSecret, gateway: Gateway, app: String?, name: String?, appVersion: String?,
    replacing: Bool, timeout: Duration, open: @escaping @Sendable (URL) async throws -> Void
  ) async throws -> Device {
    var options = DeviceLogin.Options()
    options.gateways = gateway.urls
    options.trust = gateway.trust == .system ? nil : TrustedAuthorities(gateway.trust)
    options.app = app
    options.name = name
    options.isReplacing = replacing
    if !gateway.urls.isEmpty {
      _ = try gateway.servers()
      try gateway.checkPairing(withStoreAt: directory)
    }
    let destination: BrowserLogin.Destination = try await blocking {
      try secret.openStore(at: directory).map { .existing($0) } ?? .new(directory: directory, secret: secret)
    }
    let login = BrowserLogin(
      destination: destination, options: options, proxy: gateway.proxy, appVersion: appVersion, timeout: timeout,
      open: open)
    let device = Device(
      try await mapDeviceError { try await login.run() }, appVersion: appVersion, proxy: gateway.proxy,
      keyStorage: secret.keyStorage)
    try await mapDeviceError { try await device.access.runtime.start() }
    // A device that had been offline for too long has locked its store before it heard from the gateway.
    // One that was opened with a key which the gateway's policy has just revoked stays locked.
    let isRevoked = device.store.wasUnlockedWithSavedKey && !device.store.hasSavedKey
    guard device.state == .passwordRequired, !isRevoked else { return device }
    if let password = secret.password {
      try await device.unlock(password: password)
    } else {
      try await device.authorizeAutonomously()
    }
    return device
  }

  /// Has the user of this unlocked device sign in again, which moves `signInBy`. Its sessions and tasks go on.
  /// - Parameters:
  ///   - timeout: How long the user may take.
  ///   - open: Shows the address in a browser. It need not return, and an error from it ends the sign-in.
  /// - Throws: `ClientError`: `passwordRequired` unless the device is unlocked, `refused`, `timedOut`, `cancelled` or
  ///   `gatewayUnreachable`. What `open` throws.
  public func login(timeout: Duration = .seconds(600), open: @escaping @Sendable (URL) async throws -> Void)
    async throws
  {
    let login = BrowserLogin(
      destination: .existing(store), options: DeviceLogin.Options(), proxy: access.proxy, appVersion: access.appVersion,
      timeout: timeout, open: open)
    try await mapDeviceError { [access] in
      try access.runtime.requireUnlocked()
      _ = try await login.run()
      try await access.runtime.signedIn()
    }
  }
}
