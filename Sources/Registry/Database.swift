import CSQLite
import Glibc

/// A parameter of a statement.
enum Value: ExpressibleByNilLiteral {
  case null
  case integer(Int)
  case text(String)
  case bytes([UInt8])

  init(nilLiteral: ()) { self = .null }
  init(_ number: Int?) { self = number.map(Value.integer) ?? .null }
  init(_ text: String?) { self = text.map(Value.text) ?? .null }
  init(_ flag: Bool) { self = .integer(flag ? 1 : 0) }
}

/// The row at which a statement stands. It is valid only inside the call that is given it.
struct Row {
  fileprivate let statement: OpaquePointer

  func integer(_ column: Int32) -> Int { Int(sqlite3_column_int64(statement, column)) }
  func text(_ column: Int32) -> String { optionalText(column) ?? "" }

  func bytes(_ column: Int32) -> [UInt8] {
    let start = sqlite3_column_blob(statement, column)
    return Array(UnsafeRawBufferPointer(start: start, count: Int(sqlite3_column_bytes(statement, column))))
  }

  func optionalText(_ column: Int32) -> String? {
    sqlite3_column_text(statement, column).map {
      String(
        decoding: UnsafeBufferPointer(start: $0, count: Int(sqlite3_column_bytes(statement, column))), as: UTF8.self)
    }
  }
}

/// The one doorway to SQLite. Every call blocks, and all come from one thread at a time.
final class Database {
  /// During an upgrade two processes write.
  private static let patienceInMilliseconds: Int32 = 5000

  let path: String
  private var handle: OpaquePointer?
  private var statements: [String: OpaquePointer] = [:]

  /// The file must exist.
  init(path: String) throws(RegistryError) {
    self.path = path
    try check(sqlite3_open_v2(path, &handle, SQLITE_OPEN_READWRITE | SQLITE_OPEN_NOMUTEX, nil))
    sqlite3_busy_timeout(handle, Self.patienceInMilliseconds)
  }

  deinit {
    for statement in statements.values { sqlite3_finalize(statement) }
    sqlite3_close(handle)
  }

  /// SQLite would go on writing to a file that no name leads to.
  var hasMoved: Bool {
    var answer: Int32 = 0
    sqlite3_file_control(handle, "main", SQLITE_FCNTL_HAS_MOVED, &answer)
    return answer != 0
  }

  func execute(script: String) throws(RegistryError) {
    try check(sqlite3_exec(handle, script, nil, nil, nil))
  }

  /// Says how many rows it changed.
  @discardableResult func execute(_ sql: String, _ values: Value...) throws(RegistryError) -> Int {
    _ = try query(sql, values) { _ in }
    return Int(sqlite3_changes(handle))
  }

  func query<Item>(_ sql: String, _ values: [Value] = [], read: (Row) throws(RegistryError) -> Item)
    throws(RegistryError) -> [Item]
  {
    let statement = try prepared(sql)
    defer { sqlite3_reset(statement) }
    for (index, value) in zip(Int32(1)..., values) {
      switch value {
      case .null: try check(sqlite3_bind_null(statement, index))
      case .integer(let number): try check(sqlite3_bind_int64(statement, index, Int64(number)))
      case .text(let text):
        try check(shim_sqlite3_bind_text_copy(statement, index, text, Int32(clamping: text.utf8.count)))
      case .bytes(let bytes):
        try check(shim_sqlite3_bind_blob_copy(statement, index, bytes, Int32(clamping: bytes.count)))
      }
    }
    var items: [Item] = []
    while case let status = sqlite3_step(statement), status != SQLITE_DONE {
      guard status == SQLITE_ROW else { throw error(status) }
      items.append(try read(Row(statement: statement)))
    }
    return items
  }

  /// A writing one takes its lock at the start, so that what it reads stays true until it commits.
  func transaction<Result>(writing: Bool, _ body: () throws -> Result) throws -> Result {
    try execute(writing ? "BEGIN IMMEDIATE" : "BEGIN")
    do {
      let result = try body()
      try execute("COMMIT")
      return result
    } catch {
      if sqlite3_get_autocommit(handle) == 0 { _ = try? execute("ROLLBACK") }
      throw error
    }
  }

  private func prepared(_ sql: String) throws(RegistryError) -> OpaquePointer {
    if let known = statements[sql] { return known }
    var statement: OpaquePointer?
    let status = sqlite3_prepare_v2(handle, sql, -1, &statement, nil)
    guard let statement else { throw error(status) }
    statements[sql] = statement
    return statement
  }

  private func check(_ status: Int32) throws(RegistryError) {
    guard status == SQLITE_OK else { throw error(status) }
  }

  private func error(_ status: Int32) -> RegistryError {
    let message = String(cString: sqlite3_errmsg(handle))
    switch status {
    case SQLITE_CORRUPT, SQLITE_NOTADB: return .damaged(path, message)
    case SQLITE_FULL: return RegistryError("the disk of the registry \(path) is full")
    case SQLITE_IOERR, SQLITE_CANTOPEN:
      return RegistryError(
        "cannot use the registry \(path): \(message), \(String(cString: strerror(sqlite3_system_errno(handle))))")
    default: return RegistryError("cannot use the registry \(path): \(message)")
    }
  }
}
