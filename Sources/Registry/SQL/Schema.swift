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
    """
    CREATE TABLE accounts (
      id TEXT PRIMARY KEY, name TEXT NOT NULL, name_key TEXT NOT NULL, source TEXT NOT NULL, external_id TEXT,
      subject TEXT, is_active INTEGER NOT NULL, is_deleted INTEGER NOT NULL, ends INTEGER, attributes TEXT,
      created INTEGER NOT NULL, modified INTEGER NOT NULL, group_names TEXT NOT NULL, exact_group_names TEXT NOT NULL,
      excepted_group_names TEXT NOT NULL, former_names TEXT NOT NULL, source_since INTEGER NOT NULL,
      is_shut_out INTEGER NOT NULL, awaits_groups INTEGER NOT NULL, checksum TEXT NOT NULL, revision INTEGER NOT NULL);
    CREATE INDEX accounts_by_name ON accounts (name_key, name);
    CREATE INDEX accounts_by_source ON accounts (source, id) WHERE is_deleted = 0;
    CREATE INDEX accounts_by_external_id ON accounts (external_id) WHERE external_id IS NOT NULL;
    CREATE UNIQUE INDEX accounts_by_subject ON accounts (subject) WHERE subject IS NOT NULL;
    CREATE INDEX accounts_by_end ON accounts (is_shut_out, ends) WHERE ends IS NOT NULL;
    CREATE INDEX accounts_awaiting_groups ON accounts (awaits_groups) WHERE awaits_groups = 1;
    CREATE INDEX accounts_by_revision ON accounts (revision);
    CREATE TABLE account_groups (
      id TEXT PRIMARY KEY, name TEXT NOT NULL, name_key TEXT NOT NULL, source TEXT NOT NULL, external_id TEXT,
      attributes TEXT, ends INTEGER, has_ended INTEGER NOT NULL, created INTEGER NOT NULL, modified INTEGER NOT NULL);
    CREATE INDEX groups_by_name ON account_groups (name_key);
    CREATE INDEX groups_by_source ON account_groups (source, id);
    CREATE INDEX groups_by_external_id ON account_groups (external_id) WHERE external_id IS NOT NULL;
    CREATE INDEX groups_by_end ON account_groups (has_ended, ends) WHERE ends IS NOT NULL;
    CREATE TABLE memberships (user_id TEXT NOT NULL, group_id TEXT NOT NULL, PRIMARY KEY (user_id, group_id));
    CREATE INDEX memberships_by_group ON memberships (group_id);
    CREATE TABLE stale_accounts (user_id TEXT PRIMARY KEY);
    CREATE TABLE directory_disables (name_key TEXT PRIMARY KEY);
    CREATE TABLE sessions (
      hash TEXT PRIMARY KEY, kind TEXT NOT NULL, user_id TEXT NOT NULL, signed_in INTEGER NOT NULL,
      expiry INTEGER NOT NULL, detail TEXT);
    CREATE INDEX sessions_by_user ON sessions (user_id);
    CREATE INDEX sessions_by_expiry ON sessions (expiry);
    CREATE TABLE sightings (device TEXT PRIMARY KEY, time INTEGER NOT NULL, address TEXT NOT NULL);
    ALTER TABLE devices ADD COLUMN user_id TEXT;
    ALTER TABLE devices ADD COLUMN own_group_names TEXT;
    ALTER TABLE devices ADD COLUMN name TEXT;
    ALTER TABLE devices ADD COLUMN os TEXT;
    ALTER TABLE devices ADD COLUMN signed_in INTEGER;
    CREATE INDEX devices_by_user_id ON devices (user_id);
    ALTER TABLE access_keys ADD COLUMN user_id TEXT;
    ALTER TABLE access_keys ADD COLUMN signed_in INTEGER;
    ALTER TABLE access_keys ADD COLUMN device_name TEXT;
    CREATE INDEX unused_keys_by_user_id ON access_keys (user_id) WHERE device IS NULL AND is_revoked = 0;
    """,
    """
    CREATE TABLE history_series (
      number INTEGER PRIMARY KEY, hash TEXT NOT NULL UNIQUE, kind INTEGER NOT NULL, user_name TEXT NOT NULL,
      user_key TEXT NOT NULL, user_id TEXT NOT NULL, device TEXT NOT NULL, app TEXT NOT NULL, host TEXT NOT NULL,
      port TEXT NOT NULL, outcome TEXT NOT NULL, app_version TEXT NOT NULL, os TEXT NOT NULL,
      first_day INTEGER NOT NULL, last_day INTEGER NOT NULL);
    CREATE INDEX series_by_user ON history_series (kind, user_key, last_day);
    CREATE INDEX series_by_user_id ON history_series (kind, user_id);
    CREATE INDEX series_by_host ON history_series (kind, host);
    CREATE INDEX series_by_first_day ON history_series (first_day);
    CREATE TABLE history_totals (
      series INTEGER NOT NULL, last_day_start INTEGER NOT NULL, last_time INTEGER NOT NULL,
      count INTEGER NOT NULL, requests INTEGER NOT NULL, slow INTEGER NOT NULL, broken_off INTEGER NOT NULL,
      bytes_sent INTEGER NOT NULL, bytes_received INTEGER NOT NULL, request_wait INTEGER NOT NULL,
      tunnel_wait INTEGER NOT NULL, PRIMARY KEY (series)) WITHOUT ROWID;
    CREATE TABLE history_days (
      series INTEGER NOT NULL, day INTEGER NOT NULL, first_time INTEGER NOT NULL, last_time INTEGER NOT NULL,
      count INTEGER NOT NULL, requests INTEGER NOT NULL, slow INTEGER NOT NULL, broken_off INTEGER NOT NULL,
      bytes_sent INTEGER NOT NULL, bytes_received INTEGER NOT NULL, request_wait INTEGER NOT NULL,
      tunnel_wait INTEGER NOT NULL, PRIMARY KEY (series, day)) WITHOUT ROWID;
    CREATE TABLE incidents (
      number INTEGER PRIMARY KEY, id TEXT NOT NULL, time INTEGER NOT NULL, kind TEXT NOT NULL, user_name TEXT NOT NULL,
      user_key TEXT NOT NULL, user_id TEXT NOT NULL, host TEXT NOT NULL, port TEXT NOT NULL, outcome TEXT NOT NULL,
      wait INTEGER, record TEXT NOT NULL);
    CREATE INDEX incidents_by_id ON incidents (id);
    CREATE INDEX incidents_by_time ON incidents (time);
    CREATE INDEX incidents_by_kind ON incidents (kind, time);
    CREATE INDEX incidents_by_user ON incidents (user_key, time, host, outcome);
    CREATE INDEX incidents_by_user_id ON incidents (user_id);
    CREATE INDEX incidents_by_host ON incidents (host, time);
    ALTER TABLE access_keys ADD COLUMN is_from_helpdesk INTEGER;
    """,
    """
    CREATE TABLE escrows (
      device TEXT PRIMARY KEY, secret_hash TEXT NOT NULL, lock_part TEXT NOT NULL, recovery_part TEXT NOT NULL);
    ALTER TABLE devices ADD COLUMN has_escrow INTEGER;
    ALTER TABLE devices ADD COLUMN password_change_order INTEGER;
    ALTER TABLE devices ADD COLUMN claims TEXT;
    CREATE TABLE device_log_orders (device TEXT PRIMARY KEY, request TEXT, detail_start INTEGER, detail_end INTEGER);
    CREATE TABLE device_logs (
      number INTEGER PRIMARY KEY AUTOINCREMENT, device TEXT NOT NULL, name TEXT NOT NULL, requested_by TEXT,
      time INTEGER NOT NULL, size INTEGER, charge INTEGER NOT NULL, received INTEGER NOT NULL,
      is_removed INTEGER NOT NULL);
    CREATE INDEX logs_by_device ON device_logs (device, name);
    CREATE INDEX logs_by_time ON device_logs (time, number) WHERE is_removed = 0;
    CREATE INDEX removed_logs ON device_logs (received) WHERE is_removed = 1;
    CREATE TABLE device_log_parts (
      upload INTEGER NOT NULL, start INTEGER NOT NULL, bytes BLOB NOT NULL, PRIMARY KEY (upload, start));
    """,
    """
    ALTER TABLE devices ADD COLUMN voucher TEXT;
    ALTER TABLE devices ADD COLUMN machine TEXT;
    ALTER TABLE devices ADD COLUMN is_renamed INTEGER;
    CREATE INDEX devices_by_machine ON devices (machine) WHERE machine IS NOT NULL;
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

  /// The changes to those tables, by the version that makes them. An older node's heartbeat leaves `format_seen` behind.
  static let sharedSteps: [Int: String] = [
    3: "ALTER TABLE nodes ADD COLUMN format INTEGER; ALTER TABLE nodes ADD COLUMN format_seen INTEGER"
  ]

  static let isEnrolment = "action = 'device.enrol'"
  /// The entries that mark a device as one which runs none of our code: it was exported, or enrolled by SCEP.
  static let isEnrolmentWithoutClient = "(\(isEnrolment) OR (action = 'device.activate' AND detail LIKE '%, by SCEP'))"

  /// Indexes that only make a query faster. An earlier release maintains them without knowing them, so they are not a
  /// step of the format, and a registry opens even if they can't be made, as on a full disk.
  static let optionalIndexes: [(name: String, statement: String)] = [
    ("enrolments", isEnrolment), ("enrolments_without_client", isEnrolmentWithoutClient),
  ].map { name, condition in (name, "CREATE INDEX IF NOT EXISTS \(name) ON audit (subject) WHERE \(condition)") }

  /// The tables that can be large and decide nobody's access, so that a start does not wait for their check.
  static let uncheckedTables: Set<String> = [
    "messages", "history_series", "history_totals", "history_days", "incidents", "device_logs", "device_log_parts",
  ]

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
