import CSQLite
import SallyportSecureStore

/// A row of the table that is measured.
struct Message: Codable {
  static let schema = "CREATE TABLE messages (id INTEGER PRIMARY KEY, received INTEGER NOT NULL, body TEXT NOT NULL)"
  static let insert = "INSERT INTO messages VALUES (:id, :received, :body)"
  static let select = "SELECT id, received, body FROM messages WHERE id = ?"
  private static let text = String(repeating: "0123456789", count: 10)

  let id: Int
  let received: Int
  let body: String

  init(id: Int) {
    self.id = id
    received = 1_700_000_000 + id
    body = Self.text
  }

  /// A number that depends on every column, by which a read is checked.
  var size: Int { id + received + body.utf8.count }
}

/// A way to keep messages in SQLite, with durable commits.
protocol Contender {
  func transaction(_ body: () throws -> Void) throws
  func insert(_ message: Message) throws
  func size(ofMessage id: Int) throws -> Int?
}

/// A database in a secure store, through the public API.
struct Store: Contender {
  private let database: SecureDatabase
  private let usesCodable: Bool

  init(in folder: String, usesCodable: Bool) throws {
    database = try SecureDatabase(store: SecureStore.create(at: folder, password: "benchmark"), path: "db")
    self.usesCodable = usesCodable
    try database.execute(Message.schema)
  }

  func transaction(_ body: () throws -> Void) throws {
    try database.transaction(body)
  }

  func insert(_ message: Message) throws {
    if usesCodable {
      try database.execute(Message.insert, encoding: message)
    } else {
      try database.execute(Message.insert, [message.id, message.received, message.body])
    }
  }

  func size(ofMessage id: Int) throws -> Int? {
    if usesCodable { return try database.query(Message.select, [id], as: Message.self).first?.size }
    guard let row = try database.query(Message.select, [id]).first else { return nil }
    return try row.value(at: 0, as: Int.self) + row.value(at: 1, as: Int.self)
      + row.value(at: 2, as: String.self).utf8.count
  }
}

/// SQLite's C API on an ordinary file, with statements that are compiled once. Like the store's, its connection has a
/// rollback journal, synchronises each commit, enforces foreign keys, and lets other processes in between transactions.
final class PlainSQLite: Contender {
  private var handle: OpaquePointer?
  private var insertion: OpaquePointer?
  private var selection: OpaquePointer?

  init(in folder: String) throws {
    try check(
      sqlite3_open_v2("\(folder)/db", &handle, SQLITE_OPEN_READWRITE | SQLITE_OPEN_CREATE | SQLITE_OPEN_NOMUTEX, nil))
    try execute("PRAGMA journal_mode = DELETE; PRAGMA synchronous = FULL; PRAGMA foreign_keys = ON; \(Message.schema)")
    try check(sqlite3_prepare_v2(handle, Message.insert, -1, &insertion, nil))
    try check(sqlite3_prepare_v2(handle, Message.select, -1, &selection, nil))
  }

  deinit {
    sqlite3_finalize(insertion)
    sqlite3_finalize(selection)
    sqlite3_close(handle)
  }

  func transaction(_ body: () throws -> Void) throws {
    try execute("BEGIN IMMEDIATE")
    try body()
    try execute("COMMIT")
  }

  func insert(_ message: Message) throws {
    defer { sqlite3_reset(insertion) }
    try check(sqlite3_bind_int64(insertion, 1, Int64(message.id)))
    try check(sqlite3_bind_int64(insertion, 2, Int64(message.received)))
    try check(shim_sqlite3_bind_text_copy(insertion, 3, message.body, Int32(message.body.utf8.count)))
    try check(sqlite3_step(insertion), is: SQLITE_DONE)
  }

  func size(ofMessage id: Int) throws -> Int? {
    defer { sqlite3_reset(selection) }
    try check(sqlite3_bind_int64(selection, 1, Int64(id)))
    guard sqlite3_step(selection) == SQLITE_ROW, let body = sqlite3_column_text(selection, 2) else { return nil }
    return Int(sqlite3_column_int64(selection, 0) + sqlite3_column_int64(selection, 1))
      + String(cString: body).utf8.count
  }

  private func execute(_ sql: String) throws {
    try check(sqlite3_exec(handle, sql, nil, nil, nil))
  }

  private func check(_ status: Int32, is expected: Int32 = SQLITE_OK) throws {
    guard status == expected else { throw BenchmarkFailure(reason: String(cString: sqlite3_errmsg(handle))) }
  }
}
