/// Whether a device may use the gateway, and if not, what it should do about it.
package enum DeviceStatus: Equatable, Sendable {
  case active, wiped, blocked, locked, userDisabled
  /// The device with this id is in the `VoucherChain`, and is blocked.
  case voucherBlocked(String)
  /// The device with this id is in the `VoucherChain`, and is wiped, deactivated or past renewal.
  case voucherEnded(String)
  /// The device's sign-in is older than `directory.oidc.reauthenticate`.
  case signInRequired
  case notEntitled
  /// The app or the library is at a version that may not be used. With `needsCurrentLibrary`, the cause is a policy
  /// that an earlier library can't follow.
  case outdated(updateURL: String?, needsCurrentLibrary: Bool = false)
  /// The device breaks these rules of `registry.compliance`, each of which blocks or wipes.
  case noncompliant([RuleViolation])
}

extension DeviceStatus {
  /// The start of each `voucherCause`.
  package static let voucherCausePrefix = "it depends on the device "

  /// Why the device is refused because of a voucher, or nil for any other status.
  package var voucherCause: String? {
    switch self {
    case .voucherBlocked(let id): "\(Self.voucherCausePrefix)\(id), which is blocked"
    case .voucherEnded(let id): "\(Self.voucherCausePrefix)\(id), which has ended, so it must be activated again"
    default: nil
    }
  }
}

/// Who may use which app, from `apps`, which versions of the client library may be used, and the rules that a device
/// must comply with.
package struct Entitlements: Sendable {
  /// The apps by id. It is nil without `apps`, which lets everybody use any app.
  private let apps: [String: App]?
  private let library: VersionPolicy
  private let compliance: CompliancePolicy?
  /// Whether a policy is on that a library before `RegisteredDevice.currentLibrary` can't follow.
  private let needsCurrentLibrary: Bool

  package init(
    apps: [App]? = nil, library: VersionPolicy = VersionPolicy(), compliance: CompliancePolicy? = nil,
    needsCurrentLibrary: Bool = false
  ) {
    self.apps = apps.map { Dictionary($0.map { ($0.id, $0) }) { first, _ in first } }
    self.library = library
    self.compliance = compliance
    self.needsCurrentLibrary = needsCurrentLibrary
  }

  /// The number of apps, or nil without `apps`.
  package var appCount: Int? { apps?.count }

  /// The ids of the apps, sorted, or nil without `apps`.
  package var appIDs: [String]? { apps?.keys.sorted() }

  package subscript(id: String) -> App? { apps?[id] }

  package func apps(of identity: Identity) -> [App] {
    (apps ?? [:]).values.filter { $0.audience.includes(identity) }.sorted { $0.id < $1.id }
  }

  /// Returns a device's status. A wipe takes precedence, so that it reaches the device of somebody who has left.
  package func status(
    of device: RegisteredDevice, as identity: Identity, isUserDisabled: Bool, needsSignIn: Bool = false,
    vouchers: VoucherChain? = nil
  ) -> DeviceStatus {
    if device.wipe != .none { return .wiped }
    if device.isBlocked { return .blocked }
    if device.isLocked { return .locked }
    if isUserDisabled { return .userDisabled }
    if let refusal = vouchers?.refusal { return refusal }
    if needsSignIn { return .signInRequired }
    let app = self[device.app]
    guard apps == nil || app?.audience.includes(identity) == true else { return .notEntitled }
    if let versions = app?.versions, !versions.admits(device.appVersion) {
      return .outdated(updateURL: versions.updateURL)
    }
    // A device that imported its identity has no library.
    if device.libraryVersion != nil {
      let updateURL = library.updateURL ?? app?.versions.updateURL
      guard library.admits(device.libraryVersion) else { return .outdated(updateURL: updateURL) }
      guard !needsCurrentLibrary || device.hasCurrentLibrary else {
        return .outdated(updateURL: updateURL, needsCurrentLibrary: true)
      }
    }
    let violations = compliance?.violations(of: device).enforced ?? []
    return violations.isEmpty ? .active : .noncompliant(violations)
  }
}

extension RegisteredDevice {
  /// The first version of the client library that follows the policies for a device's container.
  package static let currentLibrary = "0.2.0"

  /// Whether the device runs our library, at `currentLibrary` or later.
  package var hasCurrentLibrary: Bool {
    guard let version = libraryVersion.flatMap(Version.init), let first = Version(Self.currentLibrary) else {
      return false
    }
    return version >= first
  }
}
