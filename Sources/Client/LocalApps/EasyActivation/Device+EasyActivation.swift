import FoundationEssentials
import SallyportBroker
import SallyportDeviceCore
import SallyportDeviceProtocol
import SallyportSecureStore

// Easy Activation: one app vouches for another. See docs/local-apps.md.

extension Device {
  // MARK: The new app

  /// Returns the apps that are running unlocked and offer to vouch, with the authentication delegates first.
  /// - Parameter directory: The folder that the new app's store is to have.
  /// - Returns: The apps, or none if the user must type an access key.
  /// - Throws: `ClientError` with the code `brokerUnavailable`.
  public static func vouchers(forStore directory: String) async throws -> [Voucher] {
    let broker = Broker(forStoreAt: directory)
    let instances: [String]
    do { instances = try broker.instances(of: .voucher) } catch { throw ClientError(asking: "the broker", error) }
    var vouchers: [Voucher] = []
    for instance in instances {
      guard let connection = try? broker.connect(to: instance, timeout: LocalApps.requestTimeout),
        !connection.peer.isSuspended,
        let offer = try? await connection.ask(BrokerRequest.describeVoucher, for: VoucherOffer.self)
      else {
        continue
      }
      vouchers.append(Voucher(offer, at: .process(broker, instance: instance)))
    }
    return vouchers.sorted { ($0.offer.delegateRank ?? .max, $0.app) < ($1.offer.delegateRank ?? .max, $1.app) }
  }

  /// Activates an app without an access key. The voucher asks its user, and the gateway decides. The device comes back
  /// unlocked, and if the call fails, a store that it has made is removed.
  /// - Parameters:
  ///   - directory: The folder of the device's store, which is made if there is none.
  ///   - password: The store's password, or nil under a policy of no password.
  ///   - app: The new app's id.
  ///   - voucher: The app that vouches.
  ///   - name: The name under which the device is listed. Nil means the voucher's.
  ///   - appVersion: The version to report to the gateway.
  ///   - keyStorage: Where a saved key is put, if the policy asks for one.
  ///   - replacing: Whether an identity that the store has already may be replaced. The app's files stay.
  /// - Returns: The device.
  /// - Throws: `ClientError`: `consentDenied`, `notEntitled`, `refused`, `gatewayUnreachable`, `providerLocked`,
  ///   `providerMissing`, `providerDied`, `providerBusy`, `timedOut` after five minutes, `passwordRefused`,
  ///   `passwordRequired` or `alreadyActivated`. `SecureStoreError` if the store can't be made or opened.
  public static func activate(
    store directory: String, password: String?, app: String, vouchedBy voucher: Voucher, name: String? = nil,
    appVersion: String? = nil, keyStorage: KeyStorage = .automatic, replacing: Bool = false
  ) async throws -> Device {
    try await activate(
      store: directory, secret: StoreSecret(password: password, keyStorage: keyStorage), app: app, vouchedBy: voucher,
      name: name, appVersion: appVersion, replacing: replacing)
  }

  package static func activate(
    store directory: String, secret: StoreSecret, app: String, vouchedBy voucher: Voucher, name: String?,
    appVersion: String?, replacing: Bool
  ) async throws -> Device {
    let gateway = voucher.gateway
    try secret.check(against: voucher.offer.passwordPolicy)
    let enrolling = try await EnrollingStore.opening(at: directory, secret: secret, for: gateway)
    let activation = DeviceActivation(
      gateways: gateway.urls, trust: TrustedAuthorities(gateway.trust), user: voucher.user, app: app, name: name)
    do {
      try await mapDeviceError {
        let client = GatewayClient(to: gateway, as: nil, simulator: enrolling.store.simulator)
        let environment = DeviceEnvironment(through: client, proxy: nil, store: enrolling.store, appVersion: appVersion)
        try await activation.run(in: environment, replacing: replacing, vouchedBy: voucher.vouch)
      }
    } catch {
      await enrolling.removeIfNew()
      throw error
    }
    return try await started(in: enrolling.store, appVersion: appVersion, proxy: gateway.proxy, secret: secret)
  }

  // MARK: The app that vouches

  /// Lets other apps on this machine ask this one to vouch for them, whenever it is unlocked and the administrator allows it.
  /// - Parameter consent: Asks the user, and returns whether they agree. It is cancelled if the other app gives up.
  /// - Throws: `ClientError` with the code `brokerUnavailable`.
  public func offerActivation(
    askingUser consent: @escaping @Sendable (ActivationConsentRequest) async -> Bool
  ) async throws(ClientError) {
    try await access.localApps.voucher.setConsent(consent)
  }

  /// Ends what `offerActivation` has begun.
  public func withdrawActivationOffer() async {
    try? await access.localApps.voucher.setConsent(nil)
  }

  /// Returns this device as a voucher, for a program that has opened it itself. That counts as the user's consent.
  /// - Throws: `ClientError`: `notEntitled` unless the administrator lets this app vouch, `providerLocked` if it is open
  ///   only for the background, or the code of a state other than `authorized`.
  public func voucher() async throws -> Voucher {
    try await authorize()
    return try await mapDeviceError { [self] in
      do { return Voucher(try access.localApps.voucher.offer(), at: .device(self)) } catch {
        throw ClientError(asking: "the app \(app ?? "")", error)
      }
    }
  }
}
