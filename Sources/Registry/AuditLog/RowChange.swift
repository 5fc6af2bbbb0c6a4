import SallyportPolicy

/// A row that decides somebody's access, as a transaction has left it. One of the properties is set. A restore reads
/// these, and never an entry's `detail`. They hold no secret. Times are in seconds since 1970.
package struct RowChange: Codable, Equatable, Sendable {
  struct Device: Codable, Equatable {
    let id: String
    let user: String
    let userId: String?
    let app: String
    let activated: Int
    let groups: [String]
    let ownGroups: [String]
    let blocked: Bool
    let locked: Bool
    let wipe: Int
    var claims: DeviceClaims?
    var voucher: String?
    var machine: String?
  }

  struct User: Codable, Equatable {
    let id: String
    let name: String
    let formerNames: [String]
    let source: String
    let externalId: String?
    let subject: String?
    let active: Bool
    let deleted: Bool
    let until: Int?
    let groups: [String]
    let awaitsGroups: Bool
  }

  struct Group: Codable, Equatable {
    let id: String
    let name: String
    let source: String
    let externalId: String?
    let until: Int?
    let deleted: Bool
  }

  /// The groups, by id, that one user has joined and left.
  struct Memberships: Codable, Equatable {
    let userId: String
    let joined: [String]
    let left: [String]
  }

  struct Name: Codable, Equatable {
    let name: String
    let disabled: Bool
    /// Whether it is disabled only by its user's own state, and not by an administrator.
    let byDirectory: Bool
  }

  /// An action on a device that is in force and could not be saved.
  struct Order: Codable, Equatable {
    let device: String
    let action: String
  }

  var device: Device?
  var user: User?
  var group: Group?
  var memberships: Memberships?
  var name: Name?
  var order: Order?
  /// The time from which no earlier signing key signs.
  var signingKeysRetire: Int?
}

extension RowChange.Device {
  init(_ device: RegisteredDevice) {
    self.init(
      id: device.id, user: device.user, userId: device.userID, app: device.app, activated: device.activated,
      groups: device.groups, ownGroups: device.ownGroups, blocked: device.isBlocked, locked: device.isLocked,
      wipe: device.wipe.rawValue, claims: device.claims, voucher: device.voucher, machine: device.machine)
  }
}

extension RowChange.User {
  init(_ user: RegisteredUser) {
    self.init(
      id: user.id, name: user.name, formerNames: user.formerNames, source: user.source.rawValue,
      externalId: user.externalID, subject: user.subject, active: user.isActive, deleted: user.isDeleted,
      until: user.until, groups: user.groups, awaitsGroups: user.awaitsGroups)
  }
}

extension RowChange.Group {
  init(_ group: RegisteredGroup, isDeleted: Bool) {
    self.init(
      id: group.id, name: group.name, source: group.source.rawValue, externalId: group.externalID, until: group.until,
      deleted: isDeleted)
  }
}
