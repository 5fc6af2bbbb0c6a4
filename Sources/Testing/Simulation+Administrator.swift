public import FoundationEssentials
public import SallyportClient
import SallyportDeviceProtocol
import SallyportPolicy

// What an administrator does. Each call returns once the running devices have followed it. A device that is offline, or
// has not been unlocked, follows when it next connects.

extension Simulation {
  /// Blocks every device that has been activated so far. Its state becomes `blocked`.
  public func block() async {
    await simulator.changeDevices { $0.isBlocked = true }
  }

  /// Lifts `block()`.
  public func unblock() async {
    await simulator.changeDevices { $0.isBlocked = false }
  }

  /// Locks every device that has been activated so far. Its state is `locked` until it is given `Simulation.unlockKey`.
  public func lock() async {
    await simulator.changeDevices { $0.isLocked = true }
  }

  /// Wipes every device that has been activated so far. Its store is erased, and its state becomes `wiped`.
  public func wipe() async {
    await simulator.changeDevices { $0.isWiped = true }
  }

  /// Makes the gateway forget every device that has been activated so far. Its state becomes `expired`.
  public func expireCertificates() async {
    await simulator.changeDevices { $0.isForgotten = true }
  }

  /// Ends the sign-in of every device. Its state is `notEntitled`, with `needsSignIn`, until its next `login`.
  public func requireSignIn() async {
    await simulator.changeDevices { $0.needsSignIn = true }
  }

  /// Disables or enables all users. A disabled user's device is `blocked`, and its tasks fail with `userDisabled`.
  public func setUserDisabled(_ isDisabled: Bool) async {
    await simulator.changeSettings { $0.isUserDisabled = isDisabled }
  }

  /// Allows or forbids the app. While it is forbidden, a device is `notEntitled`, and has this `updateURL`.
  public func setEntitled(_ isEntitled: Bool, updateURL: URL? = nil) async {
    await simulator.changeSettings {
      $0.isEntitled = isEntitled
      $0.updateURL = updateURL
    }
  }

  /// Sets how long a device may go unused before it wants its password, in whole seconds. Nil, the default, means never.
  public func setIdleLock(after duration: Duration?) async {
    await simulator.changeSettings { $0.idleLock = duration }
  }

  /// Sets how long a device may be offline before it locks, in whole seconds. Nil, the default, means never.
  public func setOfflineLock(after duration: Duration?) async {
    await simulator.changeSettings { $0.offlineLock = duration }
  }

  /// Sets the rules for stores' passwords. Nil, the default, means none. Recovery takes `Simulation.unlockKey`.
  public func setPasswordPolicy(_ policy: PasswordPolicy?) async {
    await simulator.changeSettings { $0.passwordPolicy = policy?.stored }
  }

  /// Makes the user of every device choose a new password. It takes effect only under a password policy.
  public func expirePasswords() async {
    await simulator.changeDevices { $0.passwordChangeOrder = ($0.passwordChangeOrder ?? 0) + 1 }
  }

  /// Sets the whole of the devices' `configuration`.
  /// - Parameters:
  ///   - settings: The app's `config`, which `settings(as:)` decodes.
  ///   - groups: The user's groups.
  ///   - servers: The app's own servers.
  ///   - services: The services that the user may use.
  /// - Throws: `EncodingError` if the settings can't be written as JSON.
  public func setConfiguration(
    settings: some Encodable = [String: String](), groups: [String] = [], servers: [AppConfiguration.Server] = [],
    services: [AppConfiguration.ServiceProvider] = []
  ) async throws {
    let appSettings = try JSONDecoder().decode(AppSetting.self, from: JSONEncoder().encode(settings))
    await simulator.changeSettings {
      $0.appSettings = appSettings
      $0.groups = groups
      $0.servers = servers.map(DeviceView.Server.init)
      $0.services = services.map {
        .init(id: $0.id, version: $0.version, app: $0.app, servers: $0.servers.map(DeviceView.Server.init))
      }
    }
  }
}

extension DeviceView.Server {
  fileprivate init(_ server: AppConfiguration.Server) {
    self.init(host: server.host, port: server.port, priority: server.priority)
  }
}
