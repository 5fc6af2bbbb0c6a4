// The statements with which the audit log and a restore find their place in a registry's history. They work in every
// format.

extension AuditEntry {
  var digest: String { ["\(number) \(time)", actor, action, subject ?? "", detail ?? ""].checksum }
}

extension RegistryReading {
  /// Returns the registry's id, which is the digest of its first entry. That entry names a random signing key, so every
  /// copy of a registry has the same id, and no other registry has.
  func registryID() throws(RegistryError) -> String {
    try auditEntries("ORDER BY number LIMIT 1").first?.digest ?? ""
  }

  func newestAuditEntry() throws(RegistryError) -> AuditEntry? {
    try auditEntries("ORDER BY number DESC LIMIT 1").first
  }

  func auditEntries(after number: Int) throws(RegistryError) -> [AuditEntry] {
    try auditEntries("WHERE number > ? ORDER BY number", SQLParameter(number))
  }

  private func auditEntries(_ clauses: String, _ values: SQLParameter...) throws(RegistryError) -> [AuditEntry] {
    try reader.database.query(
      "SELECT number, time, actor, action, subject, detail FROM audit \(clauses)", values, read: AuditEntry.init(row:))
  }
}

extension RegistryTransaction {
  /// Adds entries under their own numbers, and leaves out those whose numbers are taken.
  func insert(_ entries: [AuditEntry]) throws(RegistryError) {
    try database.insert(
      "INSERT INTO audit (number, time, actor, action, subject, detail) VALUES ?... ON CONFLICT DO NOTHING",
      rows: entries.map {
        [SQLParameter($0.number), SQLParameter($0.time)]
          + [$0.actor, $0.action, $0.subject, $0.detail].map { SQLParameter($0) }
      })
  }
}
