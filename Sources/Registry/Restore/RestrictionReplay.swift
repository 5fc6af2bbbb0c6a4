import SallyportPolicy

/// Repeats on a backup what has taken rights away since it was made, and no grant.
///
/// Afterwards everybody has their latest name, and is in no group that they were not in last. In the groups that an
/// `except` names they are exactly as they were last, since joining one of those takes a right away. So no rule admits
/// anybody whom it did not admit in the latest state.
struct RestrictionReplay {
  let rows: LoggedRows
  /// The groups that some `except` names.
  let exceptedGroups: Set<CaselessName>
  let transaction: RegistryTransaction

  func run() throws {
    let devices = try transaction.allDevices()
    let users = try transaction.allUsers()
    try replayGroups()
    let joins = try repeatedJoins(users: users, devices: devices)
    try replayMemberships(joining: joins)
    try replayDevices(devices, awaitingGroups: Set(users.filter(\.awaitsGroups).map(\.id)))
    try replayUsers(users, joins: joins)
    try updateDevicesFromUsers()
    try replayNames()
    // The gateway makes a key when it finds none.
    if rows.signingKeysRetire ?? .max <= transaction.time { try transaction.removeSigningKeys() }
  }

  func isExcepted(_ group: String) -> Bool {
    exceptedGroups.contains(CaselessName(group))
  }

  /// Deletes, renames and ends groups. It also makes the new ones, without members, since a directory's group overrules
  /// a claim's of the same name.
  private func replayGroups() throws {
    for (id, logged) in rows.groups {
      let latest = logged.latest
      let stored = try transaction.group(id: id)
      guard !latest.deleted else {
        if let stored { try transaction.removeRows(of: stored) }
        continue
      }
      let source = DirectorySource(rawValue: latest.source) ?? .activation
      var group =
        stored
        ?? RegisteredGroup(id: id, name: latest.name, source: source, created: transaction.time, modified: 0)
      group.name = latest.name
      group.externalID = latest.externalId
      group.until = isExcepted(latest.name) ? latest.until : earlier(group.until, logged.earliestEnd)
      group.hasEnded = group.until ?? .max <= transaction.time
      group.modified = transaction.time
      try transaction.write([group])
    }
  }

  /// Returns the joins that are no grant: those to an excepted group, and those that give a user a name which they or
  /// one of their devices have had all along. Replacing a user's groups moves the ones that stay in that way.
  private func repeatedJoins(users: [RegisteredUser], devices: [RegisteredDevice]) throws -> [Membership] {
    var kept: [String: Set<CaselessName>] = [:]
    for user in users where rows.memberships[user.id] != nil {
      kept[user.id] = Set(
        user.groups.filter { rows.users[user.id]?.groups.contains($0) ?? true }.map(CaselessName.init))
    }
    for device in devices {
      let logged = rows.devices[device.id]
      guard let owner = device.userID ?? logged?.latest?.userId, rows.memberships[owner] != nil else { continue }
      kept[owner, default: []].formUnion(
        device.groups.filter { logged?.groups.contains($0) ?? true }.map(CaselessName.init))
    }
    let groups = try transaction.groups(ids: rows.memberships.values.flatMap(\.keys))
    let names = Dictionary(groups.map { ($0.id, $0.name) }) { first, _ in first }
    return rows.memberships.flatMap { user, members in
      members.compactMap { group, member in
        guard member.isMember, let name = names[group],
          isExcepted(name) || kept[user]?.contains(CaselessName(name)) == true
        else { return nil }
        return Membership(userID: user, groupID: group)
      }
    }
  }

  private func replayMemberships(joining joins: [Membership]) throws {
    try transaction.remove(
      rows.memberships.flatMap { user, members in
        members.filter(\.value.hasLeft).map { Membership(userID: user, groupID: $0.key) }
      })
    try transaction.insert(joins)
  }

  /// Blocks, locks and wipes devices, and takes away their own groups.
  private func replayDevices(_ stored: [RegisteredDevice], awaitingGroups: Set<String>) throws {
    let known = Set(stored.map(\.id))
    // A device that the backup lacks is refused anyway, but it needs a row to be told of its wipe.
    let wiped = rows.devices.values.filter { $0.wipe != .none }.compactMap(\.latest).filter { !known.contains($0.id) }
      .map { RegisteredDevice(id: $0.id, user: $0.user, groups: [], app: $0.app, activated: $0.activated) }
    var changed: [RegisteredDevice] = []
    for var device in stored + wiped {
      guard let logged = rows.devices[device.id] else { continue }
      device.isBlocked = device.isBlocked || logged.wasBlocked
      device.isLocked = device.isLocked || logged.wasLocked
      if let latest = logged.latest {
        device.claims = latest.claims
        device.voucher = device.voucher ?? latest.voucher
        device.machine = device.machine ?? latest.machine
      }
      if logged.wipe.rawValue > device.wipe.rawValue { device.wipe = logged.wipe }
      if device.wipe != .none { try transaction.releaseResources(ofWiped: device.id) }

      // The migration to users has moved such a device's groups to its user. If the logs lack that step, they stay its own.
      let owner = device.userID ?? logged.latest?.userId
      let isMigrating = device.userID.map(awaitingGroups.contains) ?? true
      let kept = isMigrating && owner.flatMap { rows.memberships[$0] } == nil ? logged.groups : logged.ownGroups
      let excepted = logged.latest?.ownGroups.filter(isExcepted) ?? []
      device.ownGroups = Set(device.ownGroups.filter(kept.contains) + excepted).sorted()
      // Its user's groups are added again once the users are done.
      device.groups = device.ownGroups
      device.userID = owner.flatMap { device.userID != nil || rows.users[$0] != nil ? $0 : nil }
      changed.append(device)
    }
    try transaction.save(changed)
  }

  private func updateDevicesFromUsers() throws {
    let owners = try transaction.usersIncludingDeleted(ids: transaction.allDevices().compactMap(\.userID)).byID
    let changed = try transaction.allDevices().compactMap { stored -> RegisteredDevice? in
      guard let owner = stored.userID.flatMap({ owners[$0] }) else { return nil }
      var device = stored
      device.inherit(from: owner)
      return device == stored ? nil : device
    }
    try transaction.save(changed)
  }

  /// Disables the names that an administrator has disabled at any time, and those that are disabled in the latest state.
  private func replayNames() throws {
    let byAdministrator = rows.names.filter(\.value.wasDisabledByAdministrator).map(\.key)
    try transaction.setDisabled(true, spellings: byAdministrator)
    try transaction.setDisabledByDirectory(false, names: byAdministrator)

    let disabled = try transaction.disabledUsers()
    let byDirectory = rows.names.filter { $0.value.latest.disabled && !disabled.contains(CaselessName($0.key)) }
      .map(\.key)
    try transaction.setDisabled(true, spellings: byDirectory)
    try transaction.setDisabledByDirectory(true, names: byDirectory)
  }
}
