import SallyportPolicy
import SallyportRegistry

/// An administrator's action that takes away a device's or a user's access, or restores it.
enum AdminAction: Hashable, Sendable {
  case device(String, RegisteredDevice.Action)
  case user(CaselessName, isDisabled: Bool)

  /// The restriction that this action undoes, or nil if the action is itself a restriction.
  var undoneRestriction: AdminAction? {
    switch self {
    case .device(let id, .unblock): .device(id, .block)
    case .user(let name, isDisabled: false): .user(name, isDisabled: true)
    case .device, .user: nil
    }
  }

  /// Returns the line which says that this restriction is in force, and could not be saved.
  func unsavedAuditLine(by actor: String) -> AuditLine {
    switch self {
    case .device(let id, let action): .unsaved(action, of: id, by: actor)
    case .user(let name, _): .unsavedDisable(of: name.text, by: actor)
    }
  }
}

extension RegistryTransaction {
  /// Saves an action and its audit entry. An action on a device that does not exist does nothing.
  func perform(_ adminAction: AdminAction, by actor: String) throws {
    switch adminAction {
    case .device(let id, let action): if let device = try device(id) { _ = try apply(action, to: device, by: actor) }
    case .user(let name, let isDisabled): _ = try setDisabled(isDisabled, user: name.text, by: actor)
    }
  }

  /// Saves an action on a device, with its audit entry, and returns the changed device.
  func apply(_ action: RegisteredDevice.Action, to device: RegisteredDevice, by actor: String) throws
    -> RegisteredDevice
  {
    var device = device
    device.apply(action)
    try save(device)
    // A key from before the lock may be in the same hands as the device.
    if action == .lock { try revokeUnlockKey(of: device.id) }
    // Whoever has the device may have its browser too.
    if action != .unblock, let user = device.userID { try endSessions(ofUsers: [user]) }
    if action == .wipe { try releaseResources(ofWiped: device.id) }
    try audit("device.\(action.rawValue)", by: actor, subject: device.id, detail: "of \(device.user)")
    return device
  }

  /// Disables or enables a user in every letter case. Returns how many devices the user has, and how many access keys
  /// this revoked.
  func setDisabled(_ isDisabled: Bool, user: String, by actor: String) throws -> (devices: Int, accessKeys: Int) {
    let variants = try caseVariants(of: user)
    let devices = try variants.flatMap(devices(of:))
    try setDisabled(isDisabled, caseVariants: [user] + variants)
    try audit(isDisabled ? "user.disable" : "user.enable", by: actor, subject: user)
    guard isDisabled else { return (devices.count, 0) }
    for device in devices { try revokeUnlockKey(of: device.id) }
    return (devices.count, try variants.map(revokeAccessKeys(of:)).reduce(0, +))
  }
}
