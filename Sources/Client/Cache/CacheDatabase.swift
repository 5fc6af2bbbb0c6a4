import FoundationEssentials
import SallyportSecureStore

/// The HTTP cache on the disk: a database in the secure store with one response for each URL. The least recently used
/// are evicted. Its calls block, and only one thread may use it at a time.
struct CacheDatabase {
  /// What tells that the database has been changed through another connection.
  struct Revision: Equatable {
    /// A number that changes with each commit of another connection.
    let commits: SQLValue?
    /// A number that is raised to make other processes drop the responses that they have not saved yet.
    let invalidations: SQLValue?
  }

  private static let path = "\(SecureStore.libraryFolder)/cache.db"
  private static let schema: [String] = [
    "PRAGMA auto_vacuum = FULL",
    "CREATE TABLE IF NOT EXISTS uses (url TEXT PRIMARY KEY, turn INTEGER NOT NULL, size INTEGER NOT NULL)",
    "CREATE INDEX IF NOT EXISTS uses_by_turn ON uses (turn, size)",
    // Heads are kept apart from the bodies, since SQLite writes a whole row to change one column.
    "CREATE TABLE IF NOT EXISTS heads (url TEXT PRIMARY KEY, head BLOB NOT NULL)",
    "CREATE TABLE IF NOT EXISTS bodies (url TEXT PRIMARY KEY, body BLOB NOT NULL)",
  ]
  private static let tables: [String] = ["uses", "heads", "bodies"]

  let watch: StoreWatch
  private let database: SecureDatabase

  /// Opens the database, and makes it if it is missing. `onClose` is called when the store is locked or wiped.
  init(in store: SecureStore, onClose: @escaping @Sendable () -> Void) throws {
    try store.createDirectory(at: SecureStore.libraryFolder, withIntermediateDirectories: true)
    database = try SecureDatabase(store: store, path: Self.path)
    // Setting `auto_vacuum` writes even if it is set already, so only a new database gets the schema.
    if try database.query("SELECT 1 FROM sqlite_master WHERE name = 'bodies'").isEmpty {
      for statement in Self.schema { try database.execute(statement) }
    }
    watch = try store.watchFile(at: Self.path, onClose: onClose)
  }

  func revision() throws -> Revision {
    try Revision(
      commits: database.query("PRAGMA data_version").first?[0],
      invalidations: database.query("PRAGMA user_version").first?[0])
  }

  func entry(for key: CacheKey) throws -> CacheEntry? {
    let rows = try database.query(
      "SELECT head, body FROM heads JOIN bodies USING (url) WHERE url = ?", [.text(key.url)])
    guard let row = rows.first, case .blob(let head) = row[0], case .blob(let body) = row[1],
      let record = try? JSONDecoder().decode(StoredResponse.Record.self, from: head)
    else { return nil }
    return CacheEntry(head: StoredResponse(record), body: body)
  }

  func contains(_ key: CacheKey) throws -> Bool {
    try !database.query("SELECT 1 FROM uses WHERE url = ?", [.text(key.url)]).isEmpty
  }

  /// Returns the keys of all entries, or nil if there are more than `limit`.
  func allKeys(limit: Int) throws -> [CacheKey]? {
    let rows = try database.query("SELECT url FROM uses LIMIT ?", [.integer(Int64(limit + 1))])
    return rows.count > limit ? nil : rows.compactMap { $0[0].text.map(CacheKey.init(url:)) }
  }

  /// Runs `body` while no other connection can write, and commits what it changes.
  @discardableResult func transaction<Value>(_ body: () throws -> Value) throws -> Value {
    try database.transaction(body)
  }

  /// Writes a batch, and returns the keys of the entries that were evicted to make room. Call it in a transaction.
  func write(_ batch: CacheBatch) throws -> [CacheKey] {
    var turn = try integer("SELECT max(turn) FROM uses")
    for (key, change) in batch.changes {
      let url = SQLValue.text(key.url)
      turn += 1
      switch change {
      case .save(let entry):
        let head = entry.head.record.json
        // The URL is in three tables and their indexes.
        let size = CacheEntry.overhead + 6 * key.url.utf8.count + head.count + entry.body.count
        try database.execute("REPLACE INTO uses VALUES (?, ?, ?)", [url, .integer(turn), .integer(Int64(size))])
        try database.execute("REPLACE INTO heads VALUES (?, ?)", [url, .blob(head)])
        try database.execute("REPLACE INTO bodies VALUES (?, ?)", [url, .blob(entry.body)])
      case .refresh(let entry):
        try database.execute("UPDATE heads SET head = ? WHERE url = ?", [.blob(entry.head.record.json), url])
        fallthrough
      case nil: try database.execute("UPDATE uses SET turn = ? WHERE url = ?", [.integer(turn), url])
      case .remove: try remove(key)
      }
    }
    return try batch.capacity.map(evict(downTo:)) ?? []
  }

  /// Removes all entries, and those that other processes have not saved yet.
  func removeAll() throws {
    try transaction {
      for table in Self.tables { try database.execute("DELETE FROM \(table)") }
      try invalidateUnsavedResponses()
    }
  }

  /// Makes other processes drop the responses that they have not saved yet.
  func invalidateUnsavedResponses() throws {
    try transaction {
      let next = try (integer("PRAGMA user_version") + 1) % Int64(Int32.max)
      try database.execute("PRAGMA user_version = \(next)")
    }
  }

  private func remove(_ key: CacheKey) throws {
    for table in Self.tables { try database.execute("DELETE FROM \(table) WHERE url = ?", [.text(key.url)]) }
  }

  private func evict(downTo capacity: Int) throws -> [CacheKey] {
    var total = try integer("SELECT sum(size) FROM uses")
    var evicted: [CacheKey] = []
    while total > capacity, let oldest = try database.query("SELECT url, size FROM uses ORDER BY turn LIMIT 1").first,
      case .text(let url) = oldest[0], case .integer(let size) = oldest[1]
    {
      let key = CacheKey(url: url)
      try remove(key)
      evicted.append(key)
      total -= size
    }
    return evicted
  }

  /// Returns the one value of a query, or 0 if that is null.
  private func integer(_ query: String) throws -> Int64 {
    guard case .integer(let value) = try database.query(query).first?[0] else { return 0 }
    return value
  }
}
