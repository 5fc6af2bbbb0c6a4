import FoundationEssentials
import SallyportSecureStore
import SallyportTransport

/// The HTTP cache: a database in the secure store with one response for each URL. The least recently used are evicted.
/// Its calls block.
final class HTTPCache: Sendable {
  /// The space that an entry is assumed to need in addition to its bytes.
  private static let overhead = 1024
  private static let schema: [String] = [
    "PRAGMA auto_vacuum = FULL",
    "CREATE TABLE IF NOT EXISTS uses (url TEXT PRIMARY KEY, turn INTEGER NOT NULL, size INTEGER NOT NULL)",
    "CREATE INDEX IF NOT EXISTS uses_by_turn ON uses (turn, size)",
    // Heads are kept apart from the bodies, since SQLite writes a whole row to change one column.
    "CREATE TABLE IF NOT EXISTS heads (url TEXT PRIMARY KEY, head BLOB NOT NULL)",
    "CREATE TABLE IF NOT EXISTS bodies (url TEXT PRIMARY KEY, body BLOB NOT NULL)",
  ]
  private static let tables: [String] = ["uses", "heads", "bodies"]
  private static let nextUse = "(SELECT coalesce(max(turn), 0) + 1 FROM uses)"

  private let store: SecureStore
  private let capacity: Int
  private let database: Locked<SecureDatabase?> = Locked(nil)

  init(in store: SecureStore, capacity: Int) {
    self.store = store
    self.capacity = capacity
  }

  /// The largest body that is cached. A body is held in memory until it is whole.
  var largestBody: Int { min(capacity / 4, 32 << 20) }

  func entry(for url: String) throws -> (head: StoredResponse, body: Data)? {
    try withDatabase { database in
      let rows = try database.query("SELECT head, body FROM heads JOIN bodies USING (url) WHERE url = ?", [.text(url)])
      guard let row = rows.first, case .blob(let head) = row[0], case .blob(let body) = row[1] else { return nil }
      return (try JSONDecoder().decode(StoredResponse.self, from: head), body)
    }
  }

  func noteUse(of url: String) throws {
    try withDatabase {
      try $0.execute(
        "UPDATE uses SET turn = \(Self.nextUse) WHERE url = ? AND turn + 1 < \(Self.nextUse)", [.text(url)])
    }
  }

  func save(_ head: StoredResponse, body: Data, for url: String) throws {
    let encoded = try JSONEncoder().encode(head)
    let size = Self.overhead + 6 * url.utf8.count + encoded.count + body.count
    try withDatabase { database in
      try database.transaction {
        try database.execute("REPLACE INTO uses VALUES (?, \(Self.nextUse), ?)", [.text(url), .integer(Int64(size))])
        try database.execute("REPLACE INTO heads VALUES (?, ?)", [.text(url), .blob(encoded)])
        try database.execute("REPLACE INTO bodies VALUES (?, ?)", [.text(url), .blob(body)])
        try evict(in: database)
      }
    }
  }

  /// Replaces a response's head, unless another process has stored another version since `earlier` was read.
  func replace(_ earlier: StoredResponse, with head: StoredResponse, for url: String) throws {
    try withDatabase { database in
      try database.transaction {
        guard
          case .blob(let stored) = try database.query("SELECT head FROM heads WHERE url = ?", [.text(url)]).first?[0],
          try JSONDecoder().decode(StoredResponse.self, from: stored).conditions == earlier.conditions
        else { return }
        try database.execute(
          "UPDATE heads SET head = ? WHERE url = ?", [.blob(JSONEncoder().encode(head)), .text(url)])
      }
    }
  }

  func remove(_ url: String) throws {
    try withDatabase { database in try database.transaction { try remove(url, from: database) } }
  }

  func removeAll() throws {
    try withDatabase { database in
      try database.transaction { for table in Self.tables { try database.execute("DELETE FROM \(table)") } }
    }
  }

  private func remove(_ url: String, from database: SecureDatabase) throws {
    for table in Self.tables { try database.execute("DELETE FROM \(table) WHERE url = ?", [.text(url)]) }
  }

  private func evict(in database: SecureDatabase) throws {
    guard case .integer(var total) = try database.query("SELECT sum(size) FROM uses").first?[0] else { return }
    while total > capacity, let oldest = try database.query("SELECT url, size FROM uses ORDER BY turn LIMIT 1").first,
      case .text(let url) = oldest[0], case .integer(let size) = oldest[1]
    {
      try remove(url, from: database)
      total -= size
    }
  }

  /// Runs `body` on the database. Locking the store closes its databases, so after any failure this one is opened
  /// again.
  @discardableResult private func withDatabase<Value>(_ body: (SecureDatabase) throws -> Value) throws -> Value {
    try database.withLock { database -> Result<Value, any Error> in
      if let open = database, let value = try? Optional.some(body(open)) { return Result.success(value) }
      database = nil
      return Result {
        try store.createDirectory(at: SecureStore.libraryFolder, withIntermediateDirectories: true)
        let opened = try SecureDatabase(store: store, path: "\(SecureStore.libraryFolder)/cache.db")
        for statement in Self.schema { try opened.execute(statement) }
        database = opened
        return try body(opened)
      }
    }.get()
  }
}
