import SallyportConfiguration
import SallyportDeviceProtocol
import SallyportPolicy
import SallyportProxy
import SallyportRegistry
import SallyportWire

/// A device as the API shows it.
struct DeviceEntry: Encodable, Sendable {
  let id: String
  let user: String
  let groups: [String]
  let app: String
  let appVersion: String?
  let libraryVersion: String?
  /// The state that actions on the device itself have given it.
  let state: String
  /// The same as `state`, unless that is `active` and the device is refused for another reason.
  let effectiveState: String
  let isBlocked: Bool
  let isLocked: Bool
  let isUserDisabled: Bool
  let activated: Timestamp
  let certificateExpires: Timestamp
}

/// Makes a `DeviceEntry` from a device's row, adding what only the cache and the configuration know.
struct DeviceDescriber: Sendable {
  private let registryCache: RegistryCache
  private let authenticator: Authenticator
  private let grace: Int

  init(registryCache: RegistryCache, snapshot: ConfigurationSnapshot) {
    self.registryCache = registryCache
    authenticator = snapshot.authenticator
    grace = snapshot.configuration.registry?.grace ?? 0
  }

  func entry(_ device: RegisteredDevice) -> DeviceEntry {
    let known = registryCache.device(device.id)
    let isUserDisabled = known?.isUserDisabled ?? false
    let hasExpired = Instant.unixTime >= known?.device.finalExpiry ?? device.certificateExpiry + grace
    let status = authenticator.status(of: device, isUserDisabled: isUserDisabled)
    let effectiveState =
      switch status {
      case .wiped, .blocked, .locked: device.state.rawValue
      case .userDisabled, .notEntitled, .outdated, .active: ReportedDeviceState(status, hasExpired: hasExpired).rawValue
      }
    return DeviceEntry(
      id: device.id, user: device.user, groups: device.groups, app: device.app, appVersion: device.appVersion,
      libraryVersion: device.libraryVersion, state: device.state.rawValue, effectiveState: effectiveState,
      isBlocked: device.isBlocked, isLocked: device.isLocked, isUserDisabled: isUserDisabled,
      activated: Timestamp(unixTime: device.activated),
      certificateExpires: Timestamp(unixTime: device.certificateExpiry))
  }
}
