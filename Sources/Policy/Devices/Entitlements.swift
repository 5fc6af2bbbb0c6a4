/// Whether a device may use the gateway, and if not, what it should do about it.
package enum DeviceStatus: Equatable, Sendable {
  case active, wiped, blocked, locked, userDisabled
  /// The device's sign-in is older than `directory.oidc.reauthenticate`.
  case signInRequired
  case notEntitled
  /// The app or the library is at a version that may not be used.
  case outdated(updateURL: String?)
}

/// Who may use which app, from `apps`, and which versions of the client library may be used.
package struct Entitlements: Sendable {
  /// The apps by id. It is nil without `apps`, which lets everybody use any app.
  private let apps: [String: App]?
  private let library: VersionPolicy

  package init(apps: [App]? = nil, library: VersionPolicy = VersionPolicy()) {
    self.apps = apps.map { Dictionary($0.map { ($0.id, $0) }) { first, _ in first } }
    self.library = library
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
    of device: RegisteredDevice, as identity: Identity, isUserDisabled: Bool, needsSignIn: Bool = false
  ) -> DeviceStatus {
    if device.wipe != .none { return .wiped }
    if device.isBlocked { return .blocked }
    if device.isLocked { return .locked }
    if isUserDisabled { return .userDisabled }
    if needsSignIn { return .signInRequired }
    let app = self[device.app]
    guard apps == nil || app?.audience.includes(identity) == true else { return .notEntitled }
    if let versions = app?.versions, !versions.admits(device.appVersion) {
      return .outdated(updateURL: versions.updateURL)
    }
    // A device that imported its identity has no library.
    guard device.libraryVersion == nil || library.admits(device.libraryVersion) else {
      return .outdated(updateURL: library.updateURL ?? app?.versions.updateURL)
    }
    return .active
  }
}
