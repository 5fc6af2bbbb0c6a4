package import SallyportPolicy

// Users are in the table `accounts`, since `users` has held the disabled names from the first format on. A deleted user
// keeps a row, from which other nodes learn of the deletion.

private let cachedColumns = """
  id, name, source, external_id, subject, is_active, is_deleted, ends, created, modified, group_names,
  exact_group_names, is_shut_out, awaits_groups, checksum, excepted_group_names, former_names, source_since
  """

extension RegisteredUser {
  fileprivate var checksum: String {
    [
      id, name, source.rawValue, subject ?? "", "\(isActive) \(isDeleted) \(until ?? 0)",
      groups.joined(separator: "\n"), exactGroups.joined(separator: "\n"), exceptedGroups.joined(separator: "\n"),
    ].checksum
  }
}

extension Database {
  fileprivate func user(in row: any ResultRow) throws(RegistryError) -> RegisteredUser {
    var user = RegisteredUser(
      id: row.text(0), name: row.text(1), source: DirectorySource(rawValue: row.text(2)) ?? .activation,
      created: row.integer(8))
    user.externalID = row.optionalText(3)
    user.subject = row.optionalText(4)
    user.isActive = row.integer(5) != 0
    user.isDeleted = row.integer(6) != 0
    user.until = row.optionalInteger(7)
    user.modified = row.integer(9)
    user.groups = [String](column: row.text(10))
    user.exactGroups = [String](column: row.text(11))
    user.isShutOut = row.integer(12) != 0
    user.awaitsGroups = row.integer(13) != 0
    user.exceptedGroups = [String](column: row.text(15))
    user.formerNames = [String](column: row.text(16))
    user.sourceSince = row.integer(17)
    user.attributes = row.optionalText(18)
    guard user.checksum == row.text(14) else { throw .damaged(name, "a user's row fails its checksum") }
    return user
  }

  /// Returns the users that are not deleted and meet a condition.
  func users(where clauses: String, _ values: SQLParameter...) throws(RegistryError) -> [RegisteredUser] {
    try query(
      "SELECT \(cachedColumns), attributes FROM accounts WHERE is_deleted = 0 AND \(clauses)", values, read: user)
  }

  fileprivate func users(whose column: String, isAmong keys: some Sequence<String>) throws(RegistryError)
    -> [RegisteredUser]
  {
    try query("SELECT \(cachedColumns), attributes FROM accounts WHERE \(column) IN (?...)", keys: keys, read: user)
  }
}

extension RegistryReading {
  package func user(id: String) throws(RegistryError) -> RegisteredUser? {
    try users(ids: [id]).first
  }

  package func users(ids: some Sequence<String>) throws(RegistryError) -> [RegisteredUser] {
    try reader.database.users(whose: "id", isAmong: ids).filter { !$0.isDeleted }
  }

  /// Returns the source of each of these ids that is a user's, which costs far less than reading the users.
  package func sources(ofUsers ids: [String]) throws(RegistryError) -> [(id: String, source: DirectorySource?)] {
    try reader.database.query("SELECT id, source FROM accounts WHERE is_deleted = 0 AND id IN (?...)", keys: ids) {
      ($0.text(0), DirectorySource(rawValue: $0.text(1)))
    }
  }

  /// Returns the users with any of these names, in any letter case.
  package func users(named names: some Sequence<String>) throws(RegistryError) -> [RegisteredUser] {
    try reader.database.users(whose: "name_key", isAmong: names.map(\.nameKey)).filter { !$0.isDeleted }
  }

  /// Returns the user with a name in any letter case, and throws if there are several.
  package func user(named name: String) throws -> RegisteredUser? {
    try users(named: [name]).only()
  }

  /// Returns the user whom an administrator means: the one with exactly that spelling, or else the only one.
  package func user(spelt name: String) throws -> RegisteredUser? {
    try users(named: [name]).one(spelt: name)
  }

  package func user(subject: String) throws(RegistryError) -> RegisteredUser? {
    try reader.database.users(where: "subject = ?", SQLParameter(subject)).first
  }

  package func users(source: DirectorySource, externalID: String) throws(RegistryError) -> [RegisteredUser] {
    try reader.database.users(where: "external_id = ?", SQLParameter(externalID)).filter { $0.source == source }
  }

  /// Returns a page of users, sorted by id.
  package func users(source: DirectorySource?, page: PageRequest) throws(RegistryError) -> [RegisteredUser] {
    try reader.database.users(
      where: "id > ?1 AND \(source == nil ? "?2 IS NULL" : "source = ?2") ORDER BY id LIMIT ?3",
      SQLParameter(page.after ?? ""), SQLParameter(source?.rawValue), SQLParameter(page.limit))
  }

  package func users(source: DirectorySource, offset: Int, limit: Int) throws(RegistryError) -> [RegisteredUser] {
    try reader.database.users(
      where: "source = ? ORDER BY id LIMIT ? OFFSET ?", SQLParameter(source.rawValue), SQLParameter(limit),
      SQLParameter(offset))
  }

  /// Returns a page of the users whose names hold a text in any letter case, sorted by name.
  package func users(matching text: String, source: DirectorySource?, page: PageRequest) throws(RegistryError)
    -> [RegisteredUser]
  {
    let after = page.after ?? ""
    // SQLite's `instr` and PostgreSQL's `strpos` have no common name.
    return try reader.database.users(
      where: """
        (name_key, name) > (?1, ?2) AND (?3 = '' OR replace(name_key, ?3, '') <> name_key)
        AND (?4 IS NULL OR source = ?4) ORDER BY name_key, name LIMIT ?5
        """, SQLParameter(after.nameKey), SQLParameter(after), SQLParameter(text.nameKey),
      SQLParameter(source?.rawValue), SQLParameter(page.limit))
  }

  package func userCount(source: DirectorySource) throws(RegistryError) -> Int {
    try reader.database.query(
      "SELECT count(*) FROM accounts WHERE is_deleted = 0 AND source = ?", [SQLParameter(source.rawValue)]
    ) { $0.integer(0) }.first ?? 0
  }
}

extension Registry {
  /// Returns the users written after `revision`, with the deleted ones, or for nil all that are not deleted.
  func users(writtenAfter revision: Int?) throws(RegistryError) -> [RegisteredUser] {
    let condition = revision == nil ? "is_deleted = 0 AND ? IS NULL" : "revision > ?"
    // The members of a group share one copy of its name.
    var groupNames: Set<String> = []
    return try database.query(
      "SELECT \(cachedColumns), NULL FROM accounts WHERE \(condition)", [SQLParameter(revision)]
    ) { row throws(RegistryError) in
      var user = try database.user(in: row)
      user.groups = user.groups.map { groupNames.insert($0).memberAfterInsert }
      return user
    }
  }
}

extension RegistryTransaction {
  func usersIncludingDeleted(ids: some Sequence<String>) throws(RegistryError) -> [RegisteredUser] {
    try database.users(whose: "id", isAmong: ids)
  }

  /// Writes users' rows as they are. `save` is the call that also checks names and applies the consequences.
  func write(_ users: [RegisteredUser]) throws(RegistryError) {
    journal?.record(users)
    let rows: [[SQLParameter]] = users.map { user in
      [
        SQLParameter(user.id), SQLParameter(user.name), SQLParameter(user.source.rawValue),
        SQLParameter(user.externalID), SQLParameter(user.subject), SQLParameter(user.isActive),
        SQLParameter(user.isDeleted), SQLParameter(user.until), SQLParameter(user.created), SQLParameter(user.modified),
        user.groups.column, user.exactGroups.column, SQLParameter(user.isShutOut), SQLParameter(user.awaitsGroups),
        SQLParameter(user.checksum), user.exceptedGroups.column, user.formerNames.column,
        SQLParameter(user.sourceSince), SQLParameter(user.attributes), SQLParameter(user.name.nameKey),
        SQLParameter(revision),
      ]
    }
    try database.upsert(into: "accounts", columns: "\(cachedColumns), attributes, name_key, revision", rows: rows)
  }
}

extension [RegisteredUser] {
  /// Returns the one user among those of a name, and throws if there are several.
  fileprivate func only() throws(DirectoryError) -> RegisteredUser? {
    guard count <= 1 else { throw .ambiguous(spellings: map(\.name).sorted()) }
    return first
  }

  func one(spelt name: String) throws(DirectoryError) -> RegisteredUser? {
    if let exact = first(where: { $0.name == name }) { return exact }
    return try only()
  }
}
