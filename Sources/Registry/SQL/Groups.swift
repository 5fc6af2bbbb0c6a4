package import SallyportPolicy

private let columns = "id, name, source, external_id, attributes, ends, created, modified, has_ended"

private func readGroup(_ row: any ResultRow) -> RegisteredGroup {
  RegisteredGroup(
    id: row.text(0), name: row.text(1), source: DirectorySource(rawValue: row.text(2)) ?? .activation,
    externalID: row.optionalText(3), attributes: row.optionalText(4), until: row.optionalInteger(5),
    created: row.integer(6), modified: row.integer(7), hasEnded: row.integer(8) != 0)
}

extension Database {
  func groups(where clauses: String, _ values: SQLParameter...) throws(RegistryError) -> [RegisteredGroup] {
    try query("SELECT \(columns) FROM account_groups WHERE \(clauses)", values, read: readGroup)
  }
}

extension RegistryReading {
  package func group(id: String) throws(RegistryError) -> RegisteredGroup? {
    try groups(ids: [id]).first
  }

  package func groups(ids: some Sequence<String>) throws(RegistryError) -> [RegisteredGroup] {
    try reader.database.query("SELECT \(columns) FROM account_groups WHERE id IN (?...)", keys: ids, read: readGroup)
  }

  /// Returns the groups of all sources with any of these names, in any letter case.
  package func groups(named names: some Sequence<String>) throws(RegistryError) -> [RegisteredGroup] {
    try reader.database.query(
      "SELECT \(columns) FROM account_groups WHERE name_key IN (?...)", keys: names.map(\.nameKey), read: readGroup)
  }

  package func group(named name: String, source: DirectorySource) throws(RegistryError) -> RegisteredGroup? {
    try groups(named: [name]).first { $0.source == source }
  }

  package func groups(source: DirectorySource) throws(RegistryError) -> [RegisteredGroup] {
    try groups(source: source, offset: 0, limit: .max)
  }

  package func groups(source: DirectorySource, externalID: String) throws(RegistryError) -> [RegisteredGroup] {
    try reader.database.groups(where: "external_id = ?", SQLParameter(externalID)).filter { $0.source == source }
  }

  package func groups(source: DirectorySource, offset: Int, limit: Int) throws(RegistryError) -> [RegisteredGroup] {
    try reader.database.groups(
      where: "source = ? ORDER BY id LIMIT ? OFFSET ?", SQLParameter(source.rawValue), SQLParameter(limit),
      SQLParameter(offset))
  }

  /// Returns a page of the groups of all sources, sorted by id.
  package func groups(page: PageRequest) throws(RegistryError) -> [RegisteredGroup] {
    try reader.database.groups(
      where: "id > ? ORDER BY id LIMIT ?", SQLParameter(page.after ?? ""), SQLParameter(page.limit))
  }

  package func groupCount(source: DirectorySource) throws(RegistryError) -> Int {
    try reader.database.query("SELECT count(*) FROM account_groups WHERE source = ?", [SQLParameter(source.rawValue)]) {
      $0.integer(0)
    }.first ?? 0
  }
}

extension RegistryTransaction {
  /// Writes groups' rows as they are. `save` is the call that also checks names and updates the members.
  func write(_ groups: [RegisteredGroup]) throws(RegistryError) {
    journal?.record(groups)
    let rows: [[SQLParameter]] = groups.map { group in
      [
        SQLParameter(group.id), SQLParameter(group.name), SQLParameter(group.source.rawValue),
        SQLParameter(group.externalID), SQLParameter(group.attributes), SQLParameter(group.until),
        SQLParameter(group.created), SQLParameter(group.modified), SQLParameter(group.hasEnded),
        SQLParameter(group.name.nameKey),
      ]
    }
    try database.upsert(into: "account_groups", columns: "\(columns), name_key", rows: rows)
  }

  func removeRows(of group: RegisteredGroup) throws(RegistryError) {
    journal?.record([group], areDeleted: true)
    try database.execute("DELETE FROM memberships WHERE group_id = ?", SQLParameter(group.id))
    try database.execute("DELETE FROM account_groups WHERE id = ?", SQLParameter(group.id))
  }
}
