import SallyportPolicy
import SallyportRegistry

/// An administrator's order that shuts somebody out, or lets them back in.
enum AdminAction: Hashable, Sendable {
  case device(String, RegisteredDevice.Action)
  case user(CaselessName, isDisabled: Bool)

  /// The order that this one takes back. Nil for one that shuts out.
  var lifted: AdminAction? {
    switch self {
    case .device(let id, .unblock): .device(id, .block)
    case .user(let name, isDisabled: false): .user(name, isDisabled: true)
    case .device, .user: nil
    }
  }
}

extension RegistryTransaction {
  func carryOut(_ order: AdminAction, by actor: String) throws {
    switch order {
    case .device(let id, let action): if let device = try device(id) { _ = try apply(action, to: device, by: actor) }
    case .user(let name, let isDisabled): _ = try setDisabled(isDisabled, user: name.text, by: actor)
    }
  }

  func apply(_ action: RegisteredDevice.Action, to device: RegisteredDevice, by actor: String) throws
    -> RegisteredDevice
  {
    var device = device
    device.apply(action)
    try save(device)
    // A key from before the lock may be in the same hands as the device.
    if action == .lock { try revokeUnlockKey(of: device.id) }
    if action == .wipe { try closeChannels(of: device.id) }
    try audit("device.\(action.rawValue)", by: actor, subject: device.id, detail: "of \(device.user)")
    return device
  }

  /// Holds for the name in any letter case. Says how many devices the user has, and how many access keys this revoked.
  func setDisabled(_ isDisabled: Bool, user: String, by actor: String) throws -> (devices: Int, accessKeys: Int) {
    let spellings = try spellings(of: user)
    let devices = try spellings.flatMap(devices(of:))
    try setDisabled(isDisabled, spellings: [user] + spellings)
    try audit(isDisabled ? "user.disable" : "user.enable", by: actor, subject: user)
    guard isDisabled else { return (devices.count, 0) }
    for device in devices { try revokeUnlockKey(of: device.id) }
    return (devices.count, try spellings.map(revokeAccessKeys(of:)).reduce(0, +))
  }
}
