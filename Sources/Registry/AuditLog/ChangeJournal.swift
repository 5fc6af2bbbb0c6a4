import SallyportPolicy

/// Collects the rows that one transaction writes, for the audit log. The statements that write them report here, so no
/// way of taking a right away can be left out. Only a row's last state is kept.
final class ChangeJournal {
  private var devices: [String: RowChange.Device] = [:]
  private var users: [String: RowChange.User] = [:]
  private var groups: [String: RowChange.Group] = [:]
  /// Whether a user is a member, by user and then by group.
  private var memberships: [String: [String: Bool]] = [:]
  private var disabledNames: [String: Bool] = [:]
  private var namesDisabledByDirectory: Set<CaselessName> = []
  private var signingKeysRetire: Int?

  func record(_ written: [RegisteredDevice]) {
    for device in written { devices[device.id] = RowChange.Device(device) }
  }

  func record(_ written: [RegisteredUser]) {
    for user in written { users[user.id] = RowChange.User(user) }
  }

  func record(_ written: [RegisteredGroup], areDeleted: Bool = false) {
    for group in written { groups[group.id] = RowChange.Group(group, isDeleted: areDeleted) }
  }

  func record(_ written: [Membership], areMembers: Bool) {
    for membership in written { memberships[membership.userID, default: [:]][membership.groupID] = areMembers }
  }

  func record(names: [String], areDisabled: Bool) {
    for name in names { disabledNames[name] = areDisabled }
  }

  func record(names: [String], areDisabledByDirectory: Bool) {
    if areDisabledByDirectory {
      namesDisabledByDirectory.formUnion(names.map(CaselessName.init))
    } else {
      namesDisabledByDirectory.subtract(names.map(CaselessName.init))
    }
  }

  func recordSigningKeysRetire(at time: Int) {
    signingKeysRetire = min(time, signingKeysRetire ?? .max)
  }

  var changes: [RowChange] {
    var all = groups.sortedByKey.map { RowChange(group: $0.value) }
    all += users.sortedByKey.map { RowChange(user: $0.value) }
    all += memberships.sortedByKey.map { user, groups in
      let joined = groups.filter(\.value).keys.sorted()
      let left = groups.filter { !$0.value }.keys.sorted()
      return RowChange(memberships: RowChange.Memberships(userId: user, joined: joined, left: left))
    }
    all += devices.sortedByKey.map { RowChange(device: $0.value) }
    all += disabledNames.sortedByKey.map { name, isDisabled in
      let isByDirectory = namesDisabledByDirectory.contains(CaselessName(name))
      return RowChange(name: RowChange.Name(name: name, disabled: isDisabled, byDirectory: isByDirectory))
    }
    return all + (signingKeysRetire.map { [RowChange(signingKeysRetire: $0)] } ?? [])
  }
}

extension Dictionary where Key == String {
  var sortedByKey: [Element] { sorted { $0.key < $1.key } }
}
