/// One activation of one app, as the registry has it. Times are in seconds since 1970.
package struct RegisteredDevice: Equatable, Sendable {
  /// How far a remote wipe has got: not asked for, waiting for the device, or confirmed by it.
  package enum Wipe: Int, Sendable {
    case none, pending, confirmed
  }

  /// What an administrator can do to a device.
  package enum Action: String, CaseIterable, Sendable {
    case block, unblock, lock, wipe
  }

  package let id: String
  package var user: String
  /// The user's id. It is nil for a device of an earlier format, until that is migrated.
  package var userID: String?
  package let app: String
  package let activated: Int
  /// All its groups: its own and its user's.
  package var groups: [String]
  /// The groups that its access key or its export gave to this device alone.
  package var ownGroups: [String]
  /// What its user calls it. This and `os` are what the device reports, and are not verified.
  package var name: String?
  package var os: String?
  /// The id of the device that vouched for its activation, if one did. It never changes.
  package var voucher: String?
  /// The id that it shares with its user's other devices on the same machine. Once it is set, it never changes.
  package var machine: String?
  /// When its user last signed in for it, or nil if an administrator let it in.
  package var signedIn: Int?
  /// The app's version. This and `libraryVersion` are what the device reports, and are not verified.
  package var appVersion: String?
  package var libraryVersion: String?
  /// What it last said of its machine, or nil if it has said nothing.
  package var claims: DeviceClaims?
  /// When the last certificate that it was issued expires.
  package var certificateExpiry = 0
  /// Whether its user has been renamed since that certificate was issued.
  package var isRenamed = false
  /// Whether an administrator enrolled it, as `device export` does. It is filled in only for devices in `ChangedRows`.
  package var isExported = false
  /// Whether the registry holds the device's `KeyEscrow`.
  package var hasEscrow = false
  /// The mark of the last order to change its store's password.
  package var passwordChangeOrder: Int?
  /// What administrators have asked of its log. It too is filled in only for devices in `ChangedRows`.
  package var logOrders = LogOrders()
  // These are separate, so that lifting one leaves the others in force.
  package var isBlocked = false
  package var isLocked = false
  package var wipe: Wipe = .none

  package init(id: String, user: String, groups: [String], app: String, activated: Int) {
    self.id = id
    self.user = user
    self.groups = groups
    ownGroups = groups
    self.app = app
    self.activated = activated
  }

  /// When the device expires for good, or nil if it can renew. An exported device can't, so it ends with its
  /// certificate.
  package var finalExpiry: Int? { isExported ? certificateExpiry : nil }

  /// Takes on the name and the groups of its user.
  package mutating func inherit(from owner: RegisteredUser) {
    if user != owner.name { isRenamed = true }
    user = owner.name
    userID = owner.id
    groups = Set(ownGroups + owner.groups).sorted()
  }

  package mutating func apply(_ action: Action) {
    switch action {
    case .block: isBlocked = true
    case .unblock: isBlocked = false
    case .lock: isLocked = true
    case .wipe: if wipe == .none { wipe = .pending }
    }
  }
}
