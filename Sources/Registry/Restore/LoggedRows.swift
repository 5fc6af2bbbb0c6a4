import SallyportPolicy

/// The rows that have been written since a backup. Each has its latest state, and the least that it has allowed at any
/// time since, which is what repeating every restriction and no grant comes to.
struct LoggedRows {
  struct Device {
    /// Nil if the log has only an unsaved order for it.
    var latest: RowChange.Device?
    var wasBlocked = false
    var wasLocked = false
    var wipe: RegisteredDevice.Wipe = .none
    var groups = KeptNames()
    var ownGroups = KeptNames()
  }

  struct User {
    var latest: RowChange.User
    /// The place of its latest change among all changes.
    var sequence = 0
    var wasInactive = false
    var earliestEnd: Int?
    var groups = KeptNames()
  }

  struct Group {
    var latest: RowChange.Group
    var earliestEnd: Int?
  }

  struct Member {
    var isMember = false
    var hasLeft = false
  }

  struct Name {
    var latest: RowChange.Name
    var wasDisabledByAdministrator = false
  }

  /// The group names that a row has had in every one of its logged states.
  struct KeptNames {
    private var names: Set<CaselessName>?

    mutating func narrow(to current: [String]) {
      let current = Set(current.map(CaselessName.init))
      names = names?.intersection(current) ?? current
    }

    func contains(_ name: String) -> Bool {
      names?.contains(CaselessName(name)) ?? true
    }
  }

  private(set) var devices: [String: Device] = [:]
  private(set) var users: [String: User] = [:]
  private(set) var groups: [String: Group] = [:]
  /// By user, and then by group.
  private(set) var memberships: [String: [String: Member]] = [:]
  private(set) var names: [String: Name] = [:]
  private(set) var signingKeysRetire: Int?

  /// Goes through changes, which are in the order in which they were made.
  init(_ changes: [RowChange]) {
    for (sequence, change) in changes.enumerated() {
      if let device = change.device { add(device) }
      if let order = change.order { add(order) }
      if let user = change.user { add(user, sequence: sequence) }
      if let group = change.group {
        groups[group.id] = Group(latest: group, earliestEnd: earlier(groups[group.id]?.earliestEnd, group.until))
      }
      if let memberships = change.memberships { add(memberships) }
      if let name = change.name {
        let wasDisabled = names[name.name]?.wasDisabledByAdministrator == true || (name.disabled && !name.byDirectory)
        names[name.name] = Name(latest: name, wasDisabledByAdministrator: wasDisabled)
      }
      signingKeysRetire = earlier(signingKeysRetire, change.signingKeysRetire)
    }
  }

  private mutating func add(_ row: RowChange.Device) {
    var device = devices[row.id] ?? Device()
    device.latest = row
    device.wasBlocked = device.wasBlocked || row.blocked
    device.wasLocked = device.wasLocked || row.locked
    if row.wipe > device.wipe.rawValue { device.wipe = RegisteredDevice.Wipe(rawValue: row.wipe) ?? .pending }
    device.groups.narrow(to: row.groups)
    device.ownGroups.narrow(to: row.ownGroups)
    devices[row.id] = device
  }

  private mutating func add(_ order: RowChange.Order) {
    var device = devices[order.device] ?? Device()
    switch RegisteredDevice.Action(rawValue: order.action) {
    case .block: device.wasBlocked = true
    case .lock: device.wasLocked = true
    case .wipe: if device.wipe == .none { device.wipe = .pending }
    case .unblock, nil: break
    }
    devices[order.device] = device
  }

  private mutating func add(_ row: RowChange.User, sequence: Int) {
    var user = users[row.id] ?? User(latest: row)
    // A deletion is final, also if a second history has the user still.
    guard !user.latest.deleted || row.deleted else { return }
    user.latest = row
    user.sequence = sequence
    user.wasInactive = user.wasInactive || !row.active
    user.earliestEnd = earlier(user.earliestEnd, row.until)
    user.groups.narrow(to: row.groups)
    users[row.id] = user
  }

  private mutating func add(_ change: RowChange.Memberships) {
    for group in change.joined { memberships[change.userId, default: [:]][group, default: Member()].isMember = true }
    for group in change.left { memberships[change.userId, default: [:]][group] = Member(hasLeft: true) }
  }
}

/// Returns the earlier of two times, of which nil stands for never.
func earlier(_ first: Int?, _ second: Int?) -> Int? {
  [first, second].compactMap(\.self).min()
}
