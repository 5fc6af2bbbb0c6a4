import SallyportBroker
public import SallyportClient
public import SallyportSecureStore

// Several apps on one machine. A simulation has a broker of its own, at which all of its devices meet.

extension Simulation {
  /// The error that a service's handler throws to play an app that crashes. Its caller gets `providerDied`.
  public static var crash: any Error { BrokerError.closed }

  // MARK: The administrator

  /// Sets the services that apps may provide to each other, as `local_services` does.
  public func setLocalServices(_ services: [LocalService]) async {
    await simulator.changeSettings { $0.localApps.services = services }
  }

  /// Sets the apps that may unlock the others, in the order of their rank.
  public func setAuthenticationDelegates(_ apps: [String]) async {
    await simulator.changeSettings { $0.localApps.delegates = apps }
  }

  /// Lets `voucher` vouch, as `easy_activation` does, and entitles the user to the apps that are to be activated.
  public func allowEasyActivation(of apps: [String], by voucher: String) async {
    await simulator.changeSettings {
      $0.localApps.vouchers.insert(voucher)
      $0.localApps.otherApps.formUnion(apps)
    }
  }

  /// Takes the user's entitlement to one app away, or gives it back.
  public func setEntitled(_ isEntitled: Bool, toApp app: String) async {
    await simulator.changeSettings {
      if isEntitled { $0.withdrawnApps.remove(app) } else { $0.withdrawnApps.insert(app) }
    }
  }

  // MARK: The other app

  /// Plays the app that provides a service, and has the administrator allow that. It runs while the device is kept.
  /// - Parameters:
  ///   - service: The service, with the id of the app to play.
  ///   - user: The app's user.
  ///   - handler: Answers a request. It is also given the app's store, which has the request's files.
  /// - Returns: The app's device, which a test can lock.
  /// - Throws: What `makeDevice` throws.
  public func makeProvider(
    of service: LocalService, user: String = "erin",
    handler: @escaping @Sendable (ServiceRequest, SecureStore) async throws -> ServiceResponse
  ) async throws -> Device {
    await simulator.changeSettings {
      if !$0.localApps.services.contains(service) { $0.localApps.services.append(service) }
    }
    let device = try await makeDevice(user: user, app: service.app)
    try await device.localServices.provide(service.id, version: service.version) { [store = device.store] request in
      try await handler(request, store)
    }
    return device
  }

  /// Plays an app that offers to vouch for `apps`, and has the administrator allow that. It runs while the device is kept.
  /// - Parameters:
  ///   - apps: The apps that are to be activated.
  ///   - app: The id of the app to play.
  ///   - user: The app's user.
  ///   - consent: Plays the user, who is asked.
  /// - Returns: The app's device.
  /// - Throws: What `makeDevice` throws.
  public func makeVoucher(
    for apps: [String], app: String = "com.example.voucher", user: String = "erin",
    consent: @escaping @Sendable (ActivationConsentRequest) async -> Bool = { _ in true }
  ) async throws -> Device {
    await allowEasyActivation(of: apps, by: app)
    let device = try await makeDevice(user: user, app: app)
    try await device.offerActivation(askingUser: consent)
    return device
  }

  /// Plays an app that the administrator makes the next authentication delegate. It runs while the device is kept.
  /// - Returns: The app's device, which is unlocked, and linked to the other devices that are.
  /// - Throws: What `makeDevice` throws.
  public func makeDelegate(app: String = "com.example.delegate", user: String = "erin") async throws -> Device {
    await simulator.changeSettings { if !$0.localApps.delegates.contains(app) { $0.localApps.delegates.append(app) } }
    return try await makeDevice(user: user, app: app)
  }
}
