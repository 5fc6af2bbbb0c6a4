package import SallyportPolicy

// The table `users` has a row for each name that has ever been disabled. One that is disabled shuts out every credential
// with that name, in any letter case. `directory_disables` lists those that are disabled only because their user is
// inactive, deleted or past the end date. A directory lifts no other. A user's former names are disabled with
// them, unless somebody else has the name by then.

private func checksum(_ name: String, isDisabled: Bool) -> String {
  [name, isDisabled ? "1" : "0"].checksum
}

extension Registry {
  package func disabledUsers(page: PageRequest) throws(RegistryError) -> [String] {
    try database.query(
      "SELECT name FROM users WHERE name > ? AND is_disabled = 1 ORDER BY name LIMIT ?",
      [SQLParameter(page.after ?? ""), SQLParameter(page.limit)]
    ) { $0.text(0) }
  }

  func disabledNames(writtenAfter revision: Int?) throws(RegistryError) -> [(name: String, isDisabled: Bool)] {
    try database.query(
      "SELECT name, is_disabled, checksum FROM users WHERE revision > ?", [SQLParameter(revision ?? .min)]
    ) {
      row throws(RegistryError) in
      let name = row.text(0)
      let isDisabled = row.integer(1) != 0
      guard checksum(name, isDisabled: isDisabled) == row.text(2) else {
        throw .damaged(database.name, "a user's row fails its checksum")
      }
      return (name, isDisabled)
    }
  }
}

extension RegistryReading {
  package func isDisabled(_ user: String) throws(RegistryError) -> Bool {
    let name = CaselessName(user)
    return try reader.database.query(
      "SELECT name FROM users WHERE is_disabled = 1 AND lower(name) LIKE ? ESCAPE '!'", [SQLParameter(name.likePattern)]
    ) { $0.text(0) }.contains(where: name.matches)
  }

  package func disabledUsers() throws(RegistryError) -> Set<CaselessName> {
    Set(try disabledSpellings().keys)
  }

  /// Returns those of the names that are disabled by their user's own state, and not by an administrator.
  package func namesDisabledByDirectory(among names: [String]) throws(RegistryError) -> Set<CaselessName> {
    let sql = "SELECT name_key FROM directory_disables WHERE name_key IN (?...)"
    return Set(try reader.database.query(sql, keys: names.map(\.nameKey)) { CaselessName($0.text(0)) })
  }

  fileprivate func disabledSpellings() throws(RegistryError) -> [CaselessName: [String]] {
    let names = try reader.database.query("SELECT name FROM users WHERE is_disabled = 1") { $0.text(0) }
    return Dictionary(grouping: names, by: CaselessName.init)
  }
}

extension RegistryTransaction {
  /// Disables or enables a name as an administrator. One whose user is shut out stays disabled. It writes a row for
  /// each variant of the name, since a node of an earlier release in the same cluster knows only exact names.
  package func setDisabled(_ isDisabled: Bool, caseVariants spellings: [String]) throws(RegistryError) {
    guard let name = spellings.first else { return }
    let users = try users(named: [name])
    let isShutOut = users.contains(where: \.isShutOut)
    let variants = try database.caseVariants(of: CaselessName(name), in: "users", column: "name") + spellings
    try setDisabled(isDisabled || isShutOut, spellings: variants)
    try setDisabledByDirectory(!isDisabled && isShutOut, names: [name])
    guard isDisabled else { return }
    try endSessions(ofUsers: users.map(\.id))
    let formerNames = users.flatMap(\.formerNames)
    let held = Set(try self.users(named: formerNames).map { CaselessName($0.name) })
    let taken = held.union(formerNames.isEmpty ? [] : try disabledUsers())
    let unheld = formerNames.filter { !taken.contains(CaselessName($0)) }
    try setDisabled(true, spellings: unheld)
    try setDisabledByDirectory(true, names: unheld)
  }

  /// Disables the names of users who have been shut out, and enables those of users who are new or back.
  func updateDisabledNames(after updates: [UserUpdate]) throws(RegistryError) {
    let relevant = updates.filter { $0.old?.isShutOut != $0.new.isShutOut || $0.isRenamed || $0.new.isDeleted }
    let renames = relevant.filter(\.isRenamed)
    let names = relevant.map(\.new.name) + relevant.filter(\.new.isShutOut).flatMap(\.new.formerNames)
    let byDirectory = try namesDisabledByDirectory(among: names + renames.compactMap(\.old?.name))
    guard !byDirectory.isEmpty || !renames.isEmpty || relevant.contains(where: \.new.isShutOut) else { return }

    let disabled = try disabledSpellings()
    func isByAdministrator(_ name: String) -> Bool {
      disabled[CaselessName(name)] != nil && !byDirectory.contains(CaselessName(name))
    }
    // An administrator's disable follows the user to the new name.
    let carried = renames.filter { $0.old.map { isByAdministrator($0.name) } == true }.map(\.new.name)
    let holders = Dictionary(grouping: try users(named: names)) { CaselessName($0.name) }
    let carriedNames = Set(carried.map(CaselessName.init))

    var toDisable: [String] = []
    var toEnable: [String] = []
    for name in names where !isByAdministrator(name) && !carriedNames.contains(CaselessName(name)) {
      // A name without a holder was that of a user who has left.
      if holders[CaselessName(name)]?.contains(where: \.isShutOut) ?? true {
        toDisable.append(name)
      } else {
        toEnable += disabled[CaselessName(name)] ?? []
      }
    }
    try setDisabled(true, spellings: toDisable + carried)
    try setDisabled(false, spellings: toEnable)
    try setDisabledByDirectory(true, names: toDisable)
    try setDisabledByDirectory(false, names: toEnable + carried)
  }

  func setDisabled(_ isDisabled: Bool, spellings: [String]) throws(RegistryError) {
    journal?.record(names: spellings, areDisabled: isDisabled)
    let rows = spellings.distinctInSQL.map { name in
      [
        SQLParameter(name), SQLParameter(isDisabled), SQLParameter(checksum(name, isDisabled: isDisabled)),
        SQLParameter(revision),
      ]
    }
    try database.upsert(into: "users", columns: "name, is_disabled, checksum, revision", rows: rows)
  }

  func setDisabledByDirectory(_ isDisabled: Bool, names: [String]) throws(RegistryError) {
    journal?.record(names: names, areDisabledByDirectory: isDisabled)
    let keys = names.map(\.nameKey)
    guard isDisabled else {
      return try database.execute("DELETE FROM directory_disables WHERE name_key IN (?...)", keys: keys)
    }
    try database.insert(
      "INSERT INTO directory_disables VALUES ?... ON CONFLICT DO NOTHING", rows: keys.map { [SQLParameter($0)] })
  }
}
