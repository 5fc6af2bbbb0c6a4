import SallyportCrypto
package import SallyportPolicy
import SallyportWire

private let columns =
  "id, user_name, group_names, app, created, expiry, is_revoked, device, user_id, signed_in, device_name"
private let isUnused = "device IS NULL AND is_revoked = 0"

private func readKey(_ row: any ResultRow) -> AccessKey {
  AccessKey(
    id: row.text(0), user: row.text(1), groups: [String](column: row.text(2)), app: row.optionalText(3),
    created: row.integer(4), expiry: row.integer(5), isRevoked: row.integer(6) != 0, device: row.optionalText(7),
    userID: row.optionalText(8), signedIn: row.optionalInteger(9), deviceName: row.optionalText(10))
}

extension Database {
  fileprivate func accessKeys(_ clauses: String, _ values: SQLParameter...) throws(RegistryError) -> [AccessKey] {
    try query("SELECT \(columns) FROM access_keys \(clauses)", values, read: readKey)
  }
}

extension RegistryReading {
  /// Returns the keys of these users that are neither used nor revoked. They may have expired.
  package func openAccessKeys(ofUsers ids: [String]) throws(RegistryError) -> [AccessKey] {
    try reader.database.query(
      "SELECT \(columns) FROM access_keys WHERE \(isUnused) AND user_id IN (?...)", keys: ids, read: readKey)
  }
}

extension Registry {
  /// Returns all the keys that can still activate a device.
  package func unusedAccessKeys(atUnixTime now: Int) throws(RegistryError) -> [AccessKey] {
    try database.accessKeys("WHERE expiry > ? AND \(isUnused) ORDER BY id", SQLParameter(now))
  }

  package func accessKeys(user: String?, state: AccessKey.State? = nil, page: PageRequest) throws(RegistryError)
    -> [AccessKey]
  {
    try database.page(page, of: "access_keys", for: user, id: \.id) { variant throws(RegistryError) in
      try database.accessKeys(
        """
        WHERE id > ?1 AND \(variant == nil ? "?2 IS NULL" : "user_name = ?2") AND (?4 IS NULL OR ?4 = CASE
          WHEN device IS NOT NULL THEN 'used' WHEN is_revoked = 1 THEN 'revoked' WHEN expiry <= ?5 THEN 'expired'
          ELSE 'unused' END)
        ORDER BY id LIMIT ?3
        """, SQLParameter(page.after ?? ""), SQLParameter(variant), SQLParameter(page.limit),
        SQLParameter(state?.rawValue), SQLParameter(Instant.unixTime))
    }
  }
}

extension RegistryTransaction {
  /// The seconds for which a key is still listed after it has expired. The audit log keeps what became of it.
  private static let retention = 90 * 86400

  package func issueAccessKey(
    for user: RegisteredUser, groups: [String], app: String?, lifetime: Int, signedIn: Int? = nil,
    deviceName: String? = nil
  ) throws(RegistryError) -> (AccessKey, SingleUseKey) {
    let key = AccessKey(
      id: randomText(count: 12), user: user.name, groups: groups, app: app, created: time, expiry: time + lifetime,
      userID: user.id, signedIn: signedIn, deviceName: deviceName)
    let secret = SingleUseKey()
    try database.execute("DELETE FROM access_keys WHERE expiry < ?", SQLParameter(time - Self.retention))
    try database.execute(
      "INSERT INTO access_keys (\(columns), hash) VALUES (?, ?, ?, ?, ?, ?, 0, NULL, ?, ?, ?, ?)", SQLParameter(key.id),
      SQLParameter(user.name), groups.column, SQLParameter(app), SQLParameter(time), SQLParameter(key.expiry),
      SQLParameter(user.id), SQLParameter(signedIn), SQLParameter(deviceName), SQLParameter(secret.hash))
    return (key, secret)
  }

  /// Returns the keys of these users that can still activate a device.
  package func unusedAccessKeys(ofUsers ids: [String]) throws(RegistryError) -> [AccessKey] {
    try openAccessKeys(ofUsers: ids).filter { $0.expiry > time }
  }

  package func setGroups(_ groups: [String], of key: AccessKey) throws(RegistryError) {
    try database.execute("UPDATE access_keys SET group_names = ? WHERE id = ?", groups.column, SQLParameter(key.id))
  }

  func renameAccessKeys(of user: RegisteredUser) throws(RegistryError) {
    try database.execute(
      "UPDATE access_keys SET user_name = ? WHERE user_id = ? AND \(isUnused)", SQLParameter(user.name),
      SQLParameter(user.id))
  }

  /// Revokes these users' unused access keys, and their devices' unlock keys.
  func revokeKeys(ofUsers ids: [String]) throws(RegistryError) {
    try database.execute("UPDATE access_keys SET is_revoked = 1 WHERE \(isUnused) AND user_id IN (?...)", keys: ids)
    try database.execute(
      "DELETE FROM unlock_keys WHERE device IN (SELECT id FROM devices WHERE user_id IN (?...))", keys: ids)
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

  /// Revokes the unused keys with exactly this name, and returns how many of them had not expired. It revokes expired
  /// ones too, since the clock may be ahead, and they would be valid again once it is right.
  package func revokeAccessKeys(of user: String) throws(RegistryError) -> Int {
    let sql = "UPDATE access_keys SET is_revoked = 1 WHERE user_name = ? AND \(isUnused) RETURNING expiry"
    return try database.query(sql, [SQLParameter(user)]) { $0.integer(0) }.count { $0 > time }
  }
}
