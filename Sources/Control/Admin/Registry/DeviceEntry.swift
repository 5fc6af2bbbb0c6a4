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
  let name: String?
  let os: String?
  /// The id that it shares with its user's other devices on the same machine.
  let machine: String?
  /// The device that vouched for its activation.
  let vouchedBy: String?
  let groups: [String]
  /// Those of `groups` that it has of its own, whatever its user has.
  let ownGroups: [String]
  let app: String
  let appVersion: String?
  let libraryVersion: String?
  /// The state that actions on the device itself have given it.
  let state: String
  /// The same as `state`, unless that is `active` and the device is refused for another reason.
  let effectiveState: String
  /// The voucher, however far up the chain, that makes `effectiveState` `voucher_blocked` or `voucher_ended`.
  let refusedBecauseOf: String?
  let isBlocked: Bool
  let isLocked: Bool
  let isUserDisabled: Bool
  /// Whether an unlock key can replace its store's password.
  let isRecoverable: Bool
  let canExpirePassword: Bool
  let activated: Timestamp
  let certificateExpires: Timestamp
  /// Whether its certificate runs out soon, and it will not renew that by itself.
  let isExpiring: Bool
  let signInBy: Timestamp?
  let lastSeen: Timestamp?
  let lastAddress: String?
}

/// Makes a `DeviceEntry` from a device's row, adding what only the cache and the configuration know.
struct DeviceDescriber: Sendable {
  private let registryCache: RegistryCache
  private let sightings: DeviceSightings
  private let authenticator: Authenticator
  private let grace: Int
  private let passwordPolicy: StorePasswordPolicy?

  init(of gateway: any RunningGateway) {
    self.init(control: gateway.control, snapshot: gateway.snapshot)
  }

  init(control: ControlPlane, snapshot: ConfigurationSnapshot) {
    registryCache = control.registryCache
    sightings = control.sightings
    authenticator = snapshot.authenticator
    grace = snapshot.configuration.registry?.grace ?? 0
    passwordPolicy = snapshot.configuration.registry?.storePassword
  }

  func canExpirePassword(of device: RegisteredDevice) -> Bool {
    passwordPolicy?.isPasswordless == false && device.libraryVersion != nil && device.wipe == .none
  }

  /// Returns the entries of devices. Their users are taken from the cache unless one is given.
  func entries(_ devices: [RegisteredDevice], in registry: some RegistryReading, user: RegisteredUser? = nil) throws
    -> [DeviceEntry]
  {
    let seen = try sightings.all(of: devices.map(\.id), in: registry)
    let expiring = try registry.expiringDevices(among: devices.map(\.id), at: Instant.unixTime)
    let withoutClient = try registry.devicesWithoutClient(among: devices.map(\.id))
    // The cache does not have what a transaction that is still open has done to them.
    let rows = Dictionary(devices.map { ($0.id, $0) }) { first, _ in first }
    return devices.map { device in
      entry(
        device, user: user, among: rows, seen: seen[device.id], isExpiring: expiring.contains(device.id),
        hasExpired: device.hasExpired(grace: grace, hasNoClient: withoutClient.contains(device.id)))
    }
  }

  private func entry(
    _ device: RegisteredDevice, user: RegisteredUser?, among rows: [String: RegisteredDevice], seen: Sighting?,
    isExpiring: Bool, hasExpired: Bool
  ) -> DeviceEntry {
    let known = registryCache.device(device.id)
    let isUserDisabled = known?.isUserDisabled ?? false
    let assessed = authenticator.assess(device, user: user, isUserDisabled: isUserDisabled, newerRows: rows)
    let effectiveState =
      switch assessed.status {
      case .wiped, .blocked, .locked: device.state.rawValue
      case .signInRequired: "sign_in_required"
      case .noncompliant: "noncompliant"
      case .voucherBlocked: "voucher_blocked"
      case .voucherEnded: "voucher_ended"
      case .userDisabled, .notEntitled, .outdated, .active:
        ReportedDeviceState(assessed.status, hasExpired: hasExpired).rawValue
      }
    let refusedBecauseOf: String? =
      switch assessed.status {
      case .voucherBlocked(let id), .voucherEnded(let id): id
      default: nil
      }
    return DeviceEntry(
      id: device.id, user: device.user, name: device.name, os: device.os, machine: device.machine,
      vouchedBy: device.voucher, groups: device.groups, ownGroups: device.ownGroups, app: device.app,
      appVersion: device.appVersion,
      libraryVersion: device.libraryVersion, state: device.state.rawValue, effectiveState: effectiveState,
      refusedBecauseOf: refusedBecauseOf, isBlocked: device.isBlocked, isLocked: device.isLocked,
      isUserDisabled: isUserDisabled,
      isRecoverable: passwordPolicy?.allowsRecovery == true && device.hasEscrow && device.wipe == .none,
      canExpirePassword: canExpirePassword(of: device),
      activated: Timestamp(unixTime: device.activated),
      certificateExpires: Timestamp(unixTime: device.certificateExpiry),
      isExpiring: isExpiring,
      signInBy: assessed.signInDeadline.map(Timestamp.init(unixTime:)),
      lastSeen: seen.map { Timestamp(unixTime: $0.time) }, lastAddress: seen?.address)
  }
}

extension RegisteredDevice {
  /// Whether lists call it expired. Our client renews by itself during the grace, and nothing else does.
  func hasExpired(grace: Int, hasNoClient: Bool) -> Bool {
    Instant.unixTime >= certificateExpiry + (hasNoClient ? 0 : grace)
  }
}
