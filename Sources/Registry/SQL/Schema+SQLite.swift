extension SQLite {
  /// The file's application id, "Sprt", which tells a registry from any other SQLite file.
  private static let applicationID = 0x5370_7274

  func prepareSchema() throws {
    let reserve = DiskReserve(beside: resolvedPath)
    self.reserve = reserve
    // Even reading needs room, for the log's index. Nobody can be shut out by a gateway that does not start.
    try makingRoom(for: .shuttingOut) {
      try verifyAccessTables()
      try startLogging()
    }
    // A registry that is current opens on a full disk too.
    if try version() < Schema.version {
      try transaction(.writing, priority: .shuttingOut) { try migrate(to: Schema.version) }
    }
    for (name, statement) in Schema.optionalIndexes
    where try number("SELECT count(*) FROM sqlite_schema WHERE name = '\(name)'") == 0 {
      try? transaction(.writing) { try execute(script: statement) }
    }
    reserve.refill()
  }

  /// Migrates the schema to `target`. The caller must be in a transaction.
  func migrate(to target: Int) throws(RegistryError) {
    for step in Schema.steps[try version()..<target] { try execute(script: step) }
    try execute(script: "PRAGMA application_id = \(Self.applicationID); PRAGMA user_version = \(target)")
  }

  /// Checks the whole file.
  func verify() throws(RegistryError) {
    _ = try version()
    try checkIntegrity(of: "1")
  }

  /// Checks every table but the queues and the history, so that the time does not grow with them.
  private func verifyAccessTables() throws(RegistryError) {
    _ = try version()
    let tables = try query("SELECT name FROM sqlite_schema WHERE type = 'table'") { $0.text(0) }
    for table in tables where Schema.hasTable(table) && !Schema.uncheckedTables.contains(table) {
      try checkIntegrity(of: table)
    }
  }

  /// Runs SQLite's integrity check on a table, or with a number on the whole file up to that many findings.
  private func checkIntegrity(of scope: String) throws(RegistryError) {
    // The quick check would not see an index that has lost a row, and a block is found through one.
    let findings = try query("PRAGMA integrity_check(\(scope))") { $0.text(0) }
    guard findings == ["ok"] else {
      throw .damaged(name, findings.prefix(1).joined().split(separator: "\n").prefix(2).joined(separator: " "))
    }
  }

  /// Returns the schema's version, which is 0 for an empty file.
  func version() throws(RegistryError) -> Int {
    if try number("SELECT count(*) FROM sqlite_schema") == 0 { return 0 }
    let isOurs = try number("PRAGMA application_id") == Self.applicationID
    return try Schema.check(version: isOurs ? number("PRAGMA user_version") : 0, of: name)
  }
}
