import SallyportPolicy

// The statements that only a restore needs.

extension RegistryTransaction {
  func allUsers() throws(RegistryError) -> [RegisteredUser] {
    try database.users(where: "1 = 1")
  }

  func allGroups() throws(RegistryError) -> [RegisteredGroup] {
    try database.groups(where: "1 = 1")
  }

  /// Voids every key and session that could still be used, since no log says which have been used or ended since.
  func voidKeysAndSessions() throws(RegistryError) -> RestoreReport.Voided {
    func countUnexpired(_ statement: String) throws(RegistryError) -> Int {
      try database.query("\(statement) RETURNING expiry") { $0.integer(0) }.count { $0 > time }
    }

    return try RestoreReport.Voided(
      accessKeys: countUnexpired("UPDATE access_keys SET is_revoked = 1 WHERE device IS NULL AND is_revoked = 0"),
      unlockKeys: countUnexpired("DELETE FROM unlock_keys"), sessions: countUnexpired("DELETE FROM sessions"))
  }

  /// Sets the registry's revision to this transaction's.
  func writeRevision() throws(RegistryError) {
    try database.execute("UPDATE revision SET number = ?", SQLParameter(revision))
  }
}
