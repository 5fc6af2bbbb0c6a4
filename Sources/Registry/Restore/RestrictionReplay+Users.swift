import SallyportPolicy

extension RestrictionReplay {
  /// Renames, deactivates, ends and deletes users, and derives everybody's groups again.
  /// - Parameter joins: The memberships that have been added.
  func replayUsers(_ stored: [RegisteredUser], joins: [Membership]) throws {
    let added = try usersToAdd(joins: joins)
    var users = (stored + added).map(restricting)
    // Only logs with a gap leave two users with one name or subject. When in doubt about who somebody is, refuse.
    let displaced = displacedUsers(among: users, stored: stored.byID)
    for index in users.indices where displaced.contains(users[index].id) { users[index].isDeleted = true }

    // `save` derives the former names from the row, and no two rows may have one subject even for a moment.
    let prepared = zip(stored + added, users).compactMap { old, new -> RegisteredUser? in
      guard let latest = rows.users[old.id]?.latest else {
        return displaced.contains(old.id) ? old.withoutSubject : nil
      }
      var row = old.subject == new.subject && !new.isDeleted ? old : old.withoutSubject
      row.formerNames = latest.formerNames.filter { $0 != old.name }
      return row
    }
    try transaction.write(prepared)
    try transaction.save(users.map { UserChange($0) })
  }

  /// Returns the users made since the backup whose rows restrict something: a token or certificate with their name, or a
  /// device of theirs that has a row. Making any other would be a grant.
  private func usersToAdd(joins: [Membership]) throws -> [RegisteredUser] {
    let known = Set(try transaction.usersIncludingDeleted(ids: rows.users.keys).map(\.id))
    let needed = Set(try transaction.allDevices().compactMap(\.userID) + joins.map(\.userID))
    return rows.users.values.map(\.latest).filter { !known.contains($0.id) }
      .filter { needed.contains($0.id) || (!$0.deleted && (!$0.active || $0.until != nil)) }
      .map { latest in
        let source = DirectorySource(rawValue: latest.source) ?? .activation
        return RegisteredUser(id: latest.id, name: latest.name, source: source, created: transaction.time)
      }
  }

  /// Returns the user with their latest identity, and with every restriction since the backup.
  private func restricting(_ stored: RegisteredUser) -> RegisteredUser {
    guard let logged = rows.users[stored.id] else { return stored }
    let latest = logged.latest
    var user = stored
    user.name = latest.name
    // The source is what tells the gateway when this user leaves, and the subject keeps a namesake from signing in as them.
    user.source = DirectorySource(rawValue: latest.source) ?? stored.source
    user.externalID = latest.externalId
    user.subject = latest.subject
    user.awaitsGroups = latest.awaitsGroups
    user.isActive = stored.isActive && !logged.wasInactive
    user.isDeleted = latest.deleted
    user.until = earlier(stored.until, logged.earliestEnd)
    return user
  }

  /// Returns the ids of the users whose name or subject somebody has been given later.
  private func displacedUsers(among users: [RegisteredUser], stored: [String: RegisteredUser]) -> Set<String> {
    func sequence(_ user: RegisteredUser) -> Int { rows.users[user.id]?.sequence ?? -1 }
    func isRenamed(_ user: RegisteredUser) -> Bool { stored[user.id].map { $0.name != user.name } ?? false }

    var holders: [CaselessName: [RegisteredUser]] = [:]
    var subjects: Set<String> = []
    var displaced: Set<String> = []
    for user in users.filter({ !$0.isDeleted }).sorted(by: { sequence($0) > sequence($1) }) {
      // An earlier format may have left users whose names differ only in letter case.
      let isNameTaken = holders[CaselessName(user.name), default: []].contains {
        $0.name == user.name || isRenamed($0) || isRenamed(user)
      }
      if isNameTaken || user.subject.map({ !subjects.insert($0).inserted }) == true {
        displaced.insert(user.id)
      } else {
        holders[CaselessName(user.name), default: []].append(user)
      }
    }
    return displaced
  }
}

extension RegisteredUser {
  fileprivate var withoutSubject: RegisteredUser {
    var user = self
    user.subject = nil
    return user
  }
}
