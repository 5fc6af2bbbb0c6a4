package import SallyportPolicy

/// A device's state as the gateway reports it. It is not an enum, because a later gateway may add states.
package struct ReportedDeviceState: RawRepresentable, Hashable, Codable, Sendable {
  package static let active = Self(rawValue: "active")
  /// The device would be active, but its certificate has expired and must be renewed first.
  package static let expired = Self(rawValue: "expired")
  package static let blocked = Self(rawValue: "blocked")
  package static let locked = Self(rawValue: "locked")
  package static let wiped = Self(rawValue: "wiped")
  package static let userDisabled = Self(rawValue: "user_disabled")
  package static let notEntitled = Self(rawValue: "not_entitled")

  package let rawValue: String

  package init(rawValue: String) {
    self.rawValue = rawValue
  }
}

/// What the `configuration` endpoint tells one device. A device that may not use the gateway learns only why.
///
/// Devices keep their last view in their store, so a member that is added must be optional. Dates are the `text` of a
/// `Timestamp`, and stay text so that a date which a device can't parse doesn't hide the state from it.
package struct DeviceView: Codable, Equatable, Sendable {
  package struct Server: Codable, Equatable, Sendable {
    package let host: String
    package let port: UInt16?
    package let priority: Int

    package init(host: String, port: UInt16?, priority: Int) {
      self.host = host
      self.port = port
      self.priority = priority
    }
  }

  /// The device's own app.
  package struct App: Codable, Equatable, Sendable {
    package var id: String?
    package let config: AppSetting
    package let servers: [Server]

    package init(id: String?, config: AppSetting, servers: [Server]) {
      self.id = id
      self.config = config
      self.servers = servers
    }
  }

  /// An app's servers, as they provide a service to other apps.
  package struct ServiceProvider: Codable, Equatable, Sendable {
    package let id: String
    package let version: String?
    package let app: String
    package let servers: [Server]

    package init(id: String, version: String?, app: String, servers: [Server]) {
      self.id = id
      self.version = version
      self.app = app
      self.servers = servers
    }
  }

  package var device: String?
  package var user: String
  package var state: ReportedDeviceState
  package var certificateExpires: String
  package var renewAfter: String
  package var renewBy: String?
  /// The CAs that vouch for the gateway, in PEM form.
  package var gatewayAuthorities: [String]
  /// The seconds without use after which the device locks itself.
  package var idleLock: Int?
  /// The seconds without contact after which the device locks itself.
  package var offlineLock: Int?
  package var storePassword: StorePasswordPolicy?
  /// Whether the gateway holds the device's `KeyEscrow`. It is sent only with a policy.
  package var hasEscrow: Bool?
  /// Where to get a newer version, if the app's is too old.
  package var updateUrl: String?
  /// When the device must have signed in again, if it must.
  package var signInBy: String?
  /// Whether the state is `notEntitled` because that time has passed.
  package var needsSignIn: Bool?
  /// Whether the state is `notEntitled` because a device that vouched for this one has ended.
  package var needsActivation: Bool?
  /// The compliance rules and the device's standing under them, if there are any.
  package var compliance: ComplianceView?
  /// What the device is to do about its activity log, or nil if it is to keep none.
  package var logs: LogPolicy?

  // Only an active device is sent the rest.

  package var groups: [String]?
  package var app: App?
  package var services: [ServiceProvider]?
  package var blockedProtocols: [String]?
  package var routes: [ClientRoutes.Entry]?
  /// Nil unless the administrator has turned on something that apps do for each other.
  package var localApps: LocalAppsView?

  package init(
    device: String, user: String, state: ReportedDeviceState, certificateExpires: Timestamp, renewAfter: Timestamp,
    renewBy: Timestamp, gatewayAuthorities: [String], idleLock: Int?, offlineLock: Int?
  ) {
    self.device = device
    self.user = user
    self.state = state
    self.certificateExpires = certificateExpires.text
    self.renewAfter = renewAfter.text
    self.renewBy = renewBy.text
    self.gatewayAuthorities = gatewayAuthorities
    self.idleLock = idleLock
    self.offlineLock = offlineLock
  }
}
