package import FoundationEssentials
package import SallyportDeviceProtocol
package import SallyportPolicy

/// What an app can see of its device at one moment.
package struct DeviceSnapshot: Sendable {
  package var state = DeviceState.passwordRequired
  package internal(set) var isReachable = false
  /// The last configuration that arrived while the device was authorised.
  package internal(set) var configuration: DeviceConfiguration?
  package internal(set) var updateURL: URL?
  package internal(set) var signInBy: Date?
  package internal(set) var needsSignIn = false
  package internal(set) var needsActivation = false
  package internal(set) var violations: [RuleViolation] = []
  package internal(set) var names: DeviceNames?
  package internal(set) var gateways: [URL] = []
  package internal(set) var certificateExpires: Date?
  package internal(set) var logs: LogPolicy?
  package internal(set) var passwordRequirement: PasswordRequirement?
  /// The seconds without use after which the device locks itself.
  package internal(set) var idleLock: Int?
  /// What the last view of an active device has said about the other apps, or nil before there has been one.
  package internal(set) var localApps: LocalAppsView?

  package init() {}
}

/// The names by which a device appears in task records.
package struct DeviceNames: Equatable, Sendable {
  package let user: String
  package let device: String
  package let app: String
}

/// The part of a view that the administrator has set for the app.
package struct DeviceConfiguration: Equatable, Sendable {
  package let groups: [String]
  package let servers: [DeviceView.Server]
  package let services: [DeviceView.ServiceProvider]
  /// The apps that provide services on the device's machine.
  package let localProviders: [LocalAppsView.App]
  package let blockedProtocols: [String]
  package let settings: AppSetting

  /// Fails for the view of a device that is not active.
  init?(_ view: DeviceView) {
    guard let app = view.app else { return nil }
    groups = view.groups ?? []
    servers = app.servers
    services = view.services ?? []
    localProviders = view.localApps?.apps.filter { !$0.services.isEmpty } ?? []
    blockedProtocols = view.blockedProtocols ?? []
    settings = app.config
  }
}

/// A change that the app is told of.
package enum DeviceEvent: Equatable, Sendable {
  case state(DeviceState)
  case reachability(isReachable: Bool)
  case configuration(DeviceConfiguration)
  case certificateRenewed(expires: Date)
}

/// The app's side of a device. A snapshot is always published before the events that describe its changes.
package protocol DeviceDelegate: AnyObject {
  func publish(_ snapshot: DeviceSnapshot)
  func deliver(_ event: DeviceEvent)
  /// Adds an entry to the activity log.
  func note(_ entry: ActivityEntry)
  /// Says that the idle lock has been postponed.
  func userWasActive()
  /// Ends every task that is running.
  func abortTasks(with error: DeviceError)
}
