import SallyportCrypto

private let columns = "id, user_name, group_names, app, created, expiry, is_revoked, device"
private let isUnused = "device IS NULL AND is_revoked = 0"

extension Database {
  fileprivate func accessKeys(_ clauses: String, _ values: SQLParameter...) throws(RegistryError) -> [AccessKey] {
    try query("SELECT \(columns) FROM access_keys \(clauses)", values) { row in
      AccessKey(
        id: row.text(0), user: row.text(1), groups: [String](column: row.text(2)), app: row.optionalText(3),
        created: row.integer(4), expiry: row.integer(5), isRevoked: row.integer(6) != 0, device: row.optionalText(7))
    }
  }
}

extension Registry {
  package func accessKeys(user: String?, page: PageRequest) throws(RegistryError) -> [AccessKey] {
    try database.page(page, of: "access_keys", for: user, id: \.id) { variant throws(RegistryError) in
      try database.accessKeys(
        "WHERE id > ?1 AND \(variant == nil ? "?2 IS NULL" : "user_name = ?2") ORDER BY id LIMIT ?3",
        SQLParameter(page.after ?? ""), SQLParameter(variant), SQLParameter(page.limit))
    }
  }
}

extension RegistryTransaction {
  /// The seconds for which a key is still listed after it has expired. The audit log keeps what became of it.
  private static let retention = 90 * 86400

  package func issueAccessKey(user: String, groups: [String], app: String?, lifetime: Int) throws(RegistryError) -> (
    AccessKey, SingleUseKey
  ) {
    let key = AccessKey(
      id: randomText(count: 12), user: user, groups: groups, app: app, created: time, expiry: time + lifetime)
    let secret = SingleUseKey()
    try database.execute("DELETE FROM access_keys WHERE expiry < ?", SQLParameter(time - Self.retention))
    try database.execute(
      "INSERT INTO access_keys (\(columns), hash) VALUES (?, ?, ?, ?, ?, ?, 0, NULL, ?)", SQLParameter(key.id),
      SQLParameter(user),
      groups.column, SQLParameter(app), SQLParameter(time), SQLParameter(key.expiry), SQLParameter(secret.hash))
    return (key, secret)
  }

  package func accessKey(_ secret: SingleUseKey) throws(RegistryError) -> AccessKey? {
    try database.accessKeys("WHERE hash = ?", SQLParameter(secret.hash)).first
  }

  package func accessKey(id: String) throws(RegistryError) -> AccessKey? {
    try database.accessKeys("WHERE id = ?", SQLParameter(id)).first
  }

  package func useAccessKey(id: String, for device: String) throws(RegistryError) {
    try database.execute("UPDATE access_keys SET device = ? WHERE id = ?", SQLParameter(device), SQLParameter(id))
  }

  package func revokeAccessKey(id: String) throws(RegistryError) {
    try database.execute("UPDATE access_keys SET is_revoked = 1 WHERE id = ? AND \(isUnused)", SQLParameter(id))
  }

  /// Revokes a user's unused keys, and returns how many of them had not expired.
  package func revokeAccessKeys(of user: String) throws(RegistryError) -> Int {
    try updateUnusedKeys(of: user, setting: "is_revoked", to: SQLParameter(1))
  }

  /// Sets the groups of a user's unused keys, and returns how many of them have not expired.
  package func setGroups(_ groups: [String], ofAccessKeysOf user: String) throws(RegistryError) -> Int {
    try updateUnusedKeys(of: user, setting: "group_names", to: groups.column)
  }

  /// Changes expired keys too, since the clock may be ahead, and they would be valid again once it is right.
  private func updateUnusedKeys(of user: String, setting column: String, to value: SQLParameter) throws(RegistryError)
    -> Int
  {
    let sql = "UPDATE access_keys SET \(column) = ? WHERE user_name = ? AND \(isUnused) RETURNING expiry"
    return try database.query(sql, [value, SQLParameter(user)]) { $0.integer(0) }.count { $0 > time }
  }
}
