/// The registry's tables, in SQLite's dialect. A released step never changes: a later version adds one, which must
/// leave the release before it working, since the two run side by side during an upgrade.
enum Schema {
  /// The migrations, one for each version. Times are seconds since 1970. `revision` is that of the transaction which
  /// last wrote a row, so that a process finds what has changed since it last looked.
  static let steps: [String] = [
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

  /// The tables that only PostgreSQL has, beside those of the steps.
  static let sharedTables = """
    CREATE TABLE format (version INTEGER NOT NULL);
    INSERT INTO format VALUES (0);
    CREATE TABLE nodes (
      name TEXT PRIMARY KEY, version TEXT NOT NULL, configuration TEXT NOT NULL, started INTEGER NOT NULL,
      seen INTEGER NOT NULL);
    """

  static let isEnrolment = "action = 'device.enrol'"

  /// An index that only makes a query faster. An earlier release maintains it without knowing it, so it is not a step
  /// of the format, and a registry opens even if it can't be made, as on a full disk.
  static let enrolmentIndex = "CREATE INDEX IF NOT EXISTS enrolments ON audit (subject) WHERE \(isEnrolment)"

  static var version: Int { steps.count }

  static func hasTable(_ name: String) -> Bool {
    steps.contains { $0.contains("CREATE TABLE \(name) (") }
  }

  /// Returns the version of a database that has tables, or throws if this release can't use it.
  static func check(version: Int, of name: String) throws(RegistryError) -> Int {
    guard version > 0 else { throw RegistryError("\(name) is a database, but no registry") }
    guard version <= steps.count else {
      throw RegistryError(
        "the registry \(name) has format \(version), and this version reads up to \(steps.count); upgrade Sallyport")
    }
    return version
  }
}
