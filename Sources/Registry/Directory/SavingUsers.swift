package import SallyportPolicy

/// A user whose row changes.
struct UserUpdate {
  /// The row as it was, or nil for a new user.
  let old: RegisteredUser?
  let new: RegisteredUser

  /// Whether the name has changed in more than letter case.
  var isRenamed: Bool { old.map { !CaselessName($0.name).matches(new.name) } ?? false }

  /// Whether the user's devices are to be blocked. A directory that takes a leaver over may mean somebody else.
  var blocksDevices: Bool {
    new.isDeleted || (old?.isActive == false && old?.source != new.source && new.source.isLive)
  }
}

// Every change to a user goes through `save`, whoever makes it. It copies the user's name and groups into their devices'
// rows, and disables the name of one who is shut out. Those are the rows that admit a device, also in a process of the
// release before, which may still be draining.
extension RegistryTransaction {
  private static let formerNameLimit = 8

  @discardableResult package func save(_ user: RegisteredUser) throws -> RegisteredUser {
    try save([UserChange(user)])[0]
  }

  /// Saves users with all the consequences, and returns them as they now are. It writes only what differs, and no audit
  /// entry. A user may be in `changes` only once.
  @discardableResult package func save(_ changes: [UserChange]) throws -> [RegisteredUser] {
    let stored = try usersIncludingDeleted(ids: changes.map(\.user.id)).byID
    try checkNames(in: changes, stored: stored)
    let groups = try saveMemberships(in: changes, stored: stored)
    let overruled = try overruledGroupIDs(among: groups.values.joined())

    var updates: [UserUpdate] = []
    let users = changes.map { change in
      let old = stored[change.user.id]
      // A deletion is final, whatever copy of the user somebody still holds.
      if let old, old.isDeleted { return old }
      var user = deriving(change.user, from: groups[change.user.id] ?? [], overruled: overruled)
      continueHistory(of: &user, from: old)
      user.modified = old?.modified ?? time
      guard user != old else { return user }
      user.modified = time
      updates.append(UserUpdate(old: old, new: user))
      return user
    }
    try write(updates.map(\.new))
    try updateCredentials(after: updates)
    try updateDisabledNames(after: updates)
    return users
  }

  /// Returns the user for each name, and creates those who are missing, as an access key or an export does.
  package func users(creatingMissing names: [String]) throws -> [RegisteredUser] {
    var known = Dictionary(grouping: try users(named: names)) { CaselessName($0.name) }
    var changed: [String: UserChange] = [:]
    let users = try names.map { name in
      let found = try known[CaselessName(name)]?.one(spelt: name)
      if let found, try found.name == name || changed[found.id] != nil || !isUnused(found) { return found }
      var user = found ?? RegisteredUser(newNamed: name, source: .activation, at: time)
      user.name = name
      known[CaselessName(name)] = [user]
      changed[user.id] = UserChange(user)
      return user
    }
    try save(Array(changed.values))
    return users
  }

  /// Whether only keys that are void have named the user. Rules match such a name exactly, so a key that corrects a
  /// mistyped one also corrects its letter case.
  private func isUnused(_ user: RegisteredUser) throws -> Bool {
    try user.source == .activation && devices(ofUser: user.id).isEmpty && unusedAccessKeys(ofUsers: [user.id]).isEmpty
  }

  /// Throws if a new or renamed user would have another's name. Users may swap names within one call.
  private func checkNames(in changes: [UserChange], stored: [String: RegisteredUser]) throws {
    let remaining = changes.map(\.user).filter { !$0.isDeleted }
    let claimants = remaining.filter { $0.name != stored[$0.id]?.name }
    guard !claimants.isEmpty else { return }
    let changedIDs = Set(changes.map(\.user.id))
    let others = try users(named: claimants.map(\.name)).filter { !changedIDs.contains($0.id) }
    let holders = Dictionary(grouping: others + remaining) { CaselessName($0.name) }
    if let taken = claimants.first(where: { holders[CaselessName($0.name), default: []].count > 1 }) {
      throw DirectoryError.nameInUse(taken.name)
    }
  }

  /// Writes the memberships that differ, and returns all the groups of each user.
  private func saveMemberships(in changes: [UserChange], stored: [String: RegisteredUser]) throws
    -> [String: [RegisteredGroup]]
  {
    let before = try groupIDs(ofUsers: stored.keys)
    let mentioned = Set(before.values.joined()).union(changes.lazy.compactMap(\.groupIDs).joined())
    let groups = Dictionary(try groups(ids: mentioned).map { ($0.id, $0) }) { first, _ in first }

    var added: [Membership] = []
    var removed: [Membership] = []
    var groupsByUser: [String: [RegisteredGroup]] = [:]
    for change in changes where stored[change.user.id]?.isDeleted != true {
      let id = change.user.id
      let old = before[id] ?? []
      var new = old
      if let wanted = change.groupIDs {
        new = old.filter { groups[$0]?.source != change.source }
        new.formUnion(wanted.filter { groups[$0]?.source == change.source })
      }
      if change.user.isDeleted { new = [] }
      added += new.subtracting(old).map { Membership(userID: id, groupID: $0) }
      removed += old.subtracting(new).map { Membership(userID: id, groupID: $0) }
      groupsByUser[id] = new.compactMap { groups[$0] }
    }
    try insert(added)
    try remove(removed)
    return groupsByUser
  }

  private func deriving(_ given: RegisteredUser, from groups: [RegisteredGroup], overruled: Set<String>)
    -> RegisteredUser
  {
    var user = given
    let current = groups.filter { !$0.hasEnded && !overruled.contains($0.id) }
    user.exceptedGroups = groups.filter { !$0.hasEnded && overruled.contains($0.id) }.map(\.name).sorted()
    let names = Set(current.map(\.name))
    user.groups = names.sorted()
    user.exactGroups = names.subtracting(current.filter { $0.source != .activation }.map(\.name)).sorted()
    user.isShutOut = user.isDeleted || !user.isActive || user.hasEnded(atUnixTime: time)
    if user.isDeleted {
      user.subject = nil
      user.externalID = nil
      user.attributes = nil
    }
    return user
  }

  private func continueHistory(of user: inout RegisteredUser, from old: RegisteredUser?) {
    guard let old else { return }
    let name = CaselessName(user.name)
    user.sourceSince = old.source == user.source ? old.sourceSince : time
    user.formerNames = (old.formerNames + [old.name]).filter { !name.matches($0) }.suffix(Self.formerNameLimit)
  }

  /// Copies names and groups into devices and keys, and takes away what a user who is shut out could come back with.
  private func updateCredentials(after updates: [UserUpdate]) throws {
    let existing = updates.filter { $0.old != nil }
    let affected = existing.filter {
      $0.blocksDevices || $0.old?.name != $0.new.name || $0.old?.groups != $0.new.groups
    }
    let owners = affected.map(\.new).byID
    let blocked = Set(affected.filter(\.blocksDevices).map(\.new.id))
    let devices = try devices(ofUsers: owners.keys).compactMap { stored -> RegisteredDevice? in
      guard let owner = stored.userID.flatMap({ owners[$0] }) else { return nil }
      var device = stored
      device.inherit(from: owner)
      if blocked.contains(owner.id) { device.isBlocked = true }
      return device == stored ? nil : device
    }
    try save(devices)
    for update in existing where update.old?.name != update.new.name { try renameAccessKeys(of: update.new) }

    let leavers = existing.filter { $0.new.isShutOut && $0.old?.isShutOut == false }.map(\.new.id)
    try revokeKeys(ofUsers: leavers)
    try endSessions(ofUsers: leavers)
  }
}

extension [RegisteredUser] {
  package var byID: [String: RegisteredUser] { Dictionary(map { ($0.id, $0) }) { first, _ in first } }
}
