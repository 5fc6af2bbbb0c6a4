/// The tables. A released step never changes: a later version adds one.
enum Schema {
  /// "Sprt", which tells a registry from any other SQLite file.
  private static let applicationID: Int = 0x5370_7274

  /// Times are seconds since 1970. `revision` is that of the transaction which last wrote a row, so that a process finds
  /// what has changed since it last looked.
  private static let steps: [String] = [
    """
    CREATE TABLE revision (number INTEGER NOT NULL);
    INSERT INTO revision VALUES (0);
    CREATE TABLE devices (
      id TEXT PRIMARY KEY, user_name TEXT NOT NULL, group_names TEXT NOT NULL, app TEXT NOT NULL, app_version TEXT,
      library_version TEXT, activated INTEGER NOT NULL, certificate_expiry INTEGER NOT NULL, is_blocked INTEGER NOT NULL,
      is_locked INTEGER NOT NULL, wipe INTEGER NOT NULL, checksum TEXT NOT NULL, revision INTEGER NOT NULL);
    CREATE INDEX devices_by_user ON devices (user_name, id);
    CREATE INDEX devices_by_revision ON devices (revision);
    CREATE TABLE users (
      name TEXT PRIMARY KEY, is_disabled INTEGER NOT NULL, checksum TEXT NOT NULL, revision INTEGER NOT NULL);
    CREATE INDEX users_by_revision ON users (revision);
    CREATE TABLE access_keys (
      id TEXT PRIMARY KEY, hash TEXT NOT NULL UNIQUE, user_name TEXT NOT NULL, group_names TEXT NOT NULL, app TEXT,
      created INTEGER NOT NULL, expiry INTEGER NOT NULL, is_revoked INTEGER NOT NULL, device TEXT);
    CREATE INDEX access_keys_by_user ON access_keys (user_name, id);
    CREATE INDEX access_keys_by_expiry ON access_keys (expiry);
    CREATE TABLE unlock_keys (device TEXT PRIMARY KEY, hash TEXT NOT NULL, expiry INTEGER NOT NULL);
    CREATE TABLE signing_keys (number INTEGER PRIMARY KEY, pem TEXT NOT NULL, signs_from INTEGER NOT NULL);
    CREATE TABLE audit (
      number INTEGER PRIMARY KEY, time INTEGER NOT NULL, actor TEXT NOT NULL, action TEXT NOT NULL, subject TEXT,
      detail TEXT);
    """,
    """
    CREATE TABLE channels (
      number INTEGER PRIMARY KEY AUTOINCREMENT, hash TEXT NOT NULL UNIQUE, device TEXT NOT NULL, name TEXT,
      created INTEGER NOT NULL, last_id INTEGER NOT NULL DEFAULT 0, queued_count INTEGER NOT NULL DEFAULT 0,
      queued_bytes INTEGER NOT NULL DEFAULT 0, ping_url TEXT, ping_token TEXT, ping_due INTEGER, ping_failure INTEGER,
      ping_failure_count INTEGER NOT NULL DEFAULT 0);
    CREATE INDEX channels_by_device ON channels (device, number);
    CREATE INDEX channels_by_ping ON channels (ping_due) WHERE ping_due IS NOT NULL;
    CREATE TABLE messages (
      channel INTEGER NOT NULL, id INTEGER NOT NULL, expiry INTEGER NOT NULL, payload BLOB NOT NULL,
      PRIMARY KEY (channel, id));
    CREATE INDEX messages_by_expiry ON messages (expiry);
    """,
  ]

  static func prepare(_ database: Database) throws {
    try verify(database)
    try database.execute(script: "PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL")
    // A registry that is current opens on a full disk too.
    guard try version(of: database) < steps.count else { return }
    try database.transaction(writing: true) {
      for step in steps.dropFirst(try version(of: database)) { try database.execute(script: step) }
      try database.execute(script: "PRAGMA application_id = \(applicationID); PRAGMA user_version = \(steps.count)")
    }
  }

  static func verify(_ database: Database) throws(RegistryError) {
    _ = try version(of: database)
    // The quick check would not see an index that has lost a row, and a block is found through one.
    let findings = try database.query("PRAGMA integrity_check(1)") { $0.text(0) }
    guard findings == ["ok"] else {
      throw .damaged(database.path, findings.joined().split(separator: "\n").joined(separator: " "))
    }
  }

  private static func version(of database: Database) throws(RegistryError) -> Int {
    func number(_ sql: String) throws(RegistryError) -> Int { try database.query(sql) { $0.integer(0) }.first ?? 0 }
    if try number("SELECT count(*) FROM sqlite_schema") == 0 { return 0 }
    let (id, version) = try (number("PRAGMA application_id"), number("PRAGMA user_version"))
    guard id == applicationID, version > 0 else {
      throw RegistryError("\(database.path) is a database, but no registry")
    }
    guard version <= steps.count else {
      throw RegistryError(
        "the registry \(database.path) has format \(version), and this version reads up to \(steps.count); upgrade Sallyport"
      )
    }
    return version
  }
}
