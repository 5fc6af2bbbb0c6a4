extension SQLite {
  /// The file's application id, "Sprt", which tells a registry from any other SQLite file.
  private static let applicationID = 0x5370_7274

  func prepareSchema() throws {
    try verify()
    try execute(script: "PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL")
    // A registry that is current opens on a full disk too.
    if try version() < Schema.version { try transaction(.writing) { try migrate(to: Schema.version) } }
    try? execute(script: Schema.enrolmentIndex)
  }

  /// Migrates the schema to `target`. The caller must be in a transaction.
  func migrate(to target: Int) throws(RegistryError) {
    for step in Schema.steps[try version()..<target] { try execute(script: step) }
    try execute(script: "PRAGMA application_id = \(Self.applicationID); PRAGMA user_version = \(target)")
  }

  func verify() throws(RegistryError) {
    _ = try version()
    // The quick check would not see an index that has lost a row, and a block is found through one.
    let findings = try query("PRAGMA integrity_check(1)") { $0.text(0) }
    guard findings == ["ok"] else {
      throw .damaged(name, findings.joined().split(separator: "\n").joined(separator: " "))
    }
  }

  /// Returns the schema's version, which is 0 for an empty file.
  func version() throws(RegistryError) -> Int {
    if try number("SELECT count(*) FROM sqlite_schema") == 0 { return 0 }
    let isOurs = try number("PRAGMA application_id") == Self.applicationID
    return try Schema.check(version: isOurs ? number("PRAGMA user_version") : 0, of: name)
  }
}
