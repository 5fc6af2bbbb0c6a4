import SallyportConfiguration
import SallyportPolicy
import SallyportProxy
import SallyportRegistry
import SallyportWire

/// A device as its user sees it.
struct OwnDevice: Sendable {
  let assessed: AuthenticatedDevice
  let lastSeen: Int?
  /// Whether its certificate has run out, and it won't renew that by itself.
  let hasExpired: Bool
  /// Whether its certificate runs out soon, and it will not renew that by itself.
  let isExpiring: Bool
  /// Whether it runs none of our code, so that it has no way to sign in.
  let hasNoClient: Bool

  var device: RegisteredDevice { assessed.device }
  var isUsable: Bool { assessed.status == .active && !hasExpired }

  /// The state in a word or two, and the style sheet's class for it.
  var state: (label: String, tone: String) {
    switch assessed.status {
    case .wiped: ("Wiped", "bad")
    case .blocked: ("Blocked", "bad")
    case .locked: ("Locked", "bad")
    case .userDisabled: ("Account disabled", "bad")
    case .voucherBlocked: ("Blocked with the app that activated it", "bad")
    case .voucherEnded: ("Needs a new activation", "warning")
    case _ where hasExpired: ("Expired", "warning")
    case .signInRequired: ("Needs a sign-in", "warning")
    case .notEntitled: ("App not allowed", "warning")
    case .noncompliant: ("Not compliant", "bad")
    case .outdated: ("Needs an update", "warning")
    case .active where isExpiring: ("Expires soon", "warning")
    case .active: ("Active", "good")
    }
  }
}

extension OwnDevice {
  static let listLimit = 100

  /// Reads a user's devices, and counts them. Those that can be reported lost come first, and then the last seen.
  static func list(
    of user: RegisteredUser, in registry: Registry, control: ControlPlane, under snapshot: ConfigurationSnapshot
  ) throws -> (devices: [OwnDevice], count: Int) {
    let devices = try registry.devices(ofUser: user.id)
    let sightings = try control.sightings.all(of: devices.map(\.id), in: registry)
    let expiring = try registry.expiringDevices(among: devices.map(\.id), at: Instant.unixTime)
    let withoutClient = try registry.devicesWithoutClient(among: devices.map(\.id))
    func rank(_ device: RegisteredDevice) -> (Int, Int, String) {
      (device.canBeReportedLost ? 1 : 0, sightings[device.id]?.time ?? device.activated, device.id)
    }
    let grace = snapshot.configuration.registry?.grace ?? 0
    let listed = devices.sorted { rank($0) > rank($1) }.prefix(listLimit).map { device in
      let cached = control.registryCache.device(device.id)
      let hasNoClient = withoutClient.contains(device.id)
      return OwnDevice(
        assessed: snapshot.authenticator.assess(device, user: user, isUserDisabled: cached?.isUserDisabled ?? false),
        lastSeen: sightings[device.id]?.time,
        hasExpired: device.hasExpired(grace: grace, hasNoClient: hasNoClient),
        isExpiring: expiring.contains(device.id),
        hasNoClient: hasNoClient)
    }
    return (listed, devices.count)
  }
}

extension RegisteredDevice {
  /// What the portal calls the device.
  var title: HTML { .name(name ?? app) }

  /// Whether blocking it would change anything. A locked device could still be unlocked.
  var canBeReportedLost: Bool { !isBlocked && wipe == .none }

  var lostPath: String { "\(Portal.home)devices/\(id)/lost" }
}

extension LocalRequestError {
  /// Another user's device gets the same answer as one that does not exist.
  static var notOwnDevice: LocalRequestError { LocalRequestError(404, "You have no such device.") }
}
