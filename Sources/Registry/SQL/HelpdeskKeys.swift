// An access key's row says whether the helpdesk issued it, since such a key is judged again when it is used.

extension RegistryReading {
  /// Returns the ids of those access keys that the helpdesk has issued.
  package func helpdeskKeys(among ids: [String]) throws(RegistryError) -> Set<String> {
    let sql = "SELECT id FROM access_keys WHERE is_from_helpdesk = 1 AND id IN (?...)"
    return Set(try reader.database.query(sql, keys: ids) { $0.text(0) })
  }
}

extension RegistryTransaction {
  package func markAsFromHelpdesk(_ key: AccessKey) throws(RegistryError) {
    try database.execute("UPDATE access_keys SET is_from_helpdesk = 1 WHERE id = ?", SQLParameter(key.id))
  }
}
