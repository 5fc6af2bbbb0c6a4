package import SallyportPolicy

/// One user's place in one group.
struct Membership {
  let userID: String
  let groupID: String
}

extension RegistryReading {
  package func memberIDs(of groupID: String) throws(RegistryError) -> [String] {
    try reader.database.query("SELECT user_id FROM memberships WHERE group_id = ?", [SQLParameter(groupID)]) {
      $0.text(0)
    }
  }

  /// Returns the number of members of each of these groups that has any.
  package func memberCounts(of groupIDs: some Sequence<String>) throws(RegistryError) -> [String: Int] {
    let counts = try reader.database.query(
      "SELECT group_id, count(*) FROM memberships WHERE group_id IN (?...) GROUP BY group_id", keys: groupIDs
    ) { ($0.text(0), $0.integer(1)) }
    return Dictionary(counts) { first, _ in first }
  }

  /// Returns the groups of a source that each of these users is in. A user who is in none is left out.
  package func groupIDs(ofUsers ids: some Sequence<String>, source: DirectorySource) throws(RegistryError)
    -> [String: Set<String>]
  {
    let all = try groupIDs(ofUsers: ids)
    let ofSource = Set(try groups(ids: all.values.joined()).filter { $0.source == source }.map(\.id))
    return all.mapValues { $0.intersection(ofSource) }.filter { !$0.value.isEmpty }
  }

  /// Returns the groups of all sources that a user is in.
  package func groups(ofUser id: String) throws(RegistryError) -> [RegisteredGroup] {
    try groups(ids: groupIDs(ofUsers: [id])[id] ?? [])
  }

  func groupIDs(ofUsers ids: some Sequence<String>) throws(RegistryError) -> [String: Set<String>] {
    var groupIDs: [String: Set<String>] = [:]
    try reader.database.query("SELECT user_id, group_id FROM memberships WHERE user_id IN (?...)", keys: ids) { row in
      _ = groupIDs[row.text(0), default: []].insert(row.text(1))
    }
    return groupIDs
  }
}

extension RegistryTransaction {
  func insert(_ memberships: [Membership]) throws(RegistryError) {
    journal?.record(memberships, areMembers: true)
    try database.insert(
      "INSERT INTO memberships (user_id, group_id) VALUES ?... ON CONFLICT DO NOTHING",
      rows: memberships.map { [SQLParameter($0.userID), SQLParameter($0.groupID)] })
  }

  func remove(_ memberships: [Membership]) throws(RegistryError) {
    journal?.record(memberships, areMembers: false)
    for (groupID, members) in Dictionary(grouping: memberships, by: \.groupID) {
      try database.execute(
        "DELETE FROM memberships WHERE group_id = ? AND user_id IN (?...)", [SQLParameter(groupID)],
        keys: members.map(\.userID))
    }
  }
}
