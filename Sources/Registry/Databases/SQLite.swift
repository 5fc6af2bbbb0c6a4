import CSQLite
import Glibc

/// The wrapper around a SQLite connection.
final class SQLite {
  /// The time to wait for another writer. During an upgrade, two processes write.
  static let busyTimeoutInMilliseconds: Int32 = 5000

  let name: String
  private(set) var handle: OpaquePointer?
  /// The reserve and the log, which only the connection of a gateway has.
  var reserve: DiskReserve?
  var log: WriteAheadLog?
  var pageSize = 0
  /// The limit on the page cache that was set last.
  var cacheKibibytes = 0
  var lockTimeouts = LockTimeouts()
  private var statements: [String: OpaquePointer] = [:]
  private var seenDataVersion: Int?

  /// Opens a file, which must exist. Messages call it `name`, or else by its path.
  init(path: String, name: String? = nil, isReadOnly: Bool = false) throws(RegistryError) {
    self.name = name ?? path
    let mode = isReadOnly ? SQLITE_OPEN_READONLY : SQLITE_OPEN_READWRITE
    try check(sqlite3_open_v2(Self.fileName(for: path), &handle, mode | SQLITE_OPEN_NOMUTEX, nil))
    sqlite3_busy_timeout(handle, Self.busyTimeoutInMilliseconds)
  }

  /// Opens a file, and first creates it with mode 0600 if there is none. SQLite would let everybody read it, and it
  /// holds signing keys.
  convenience init(creating path: String) throws(RegistryError) {
    // Closing a descriptor would drop the locks that this process has on the file.
    if access(path, F_OK) != 0 {
      let descriptor = open(path, O_WRONLY | O_CREAT | O_CLOEXEC, 0o600)
      guard descriptor >= 0 else { throw RegistryError("cannot create \(path): \(String(cString: strerror(errno)))") }
      close(descriptor)
    }
    try self.init(path: path)
  }

  deinit {
    for statement in statements.values { sqlite3_finalize(statement) }
    sqlite3_close(handle)
  }

  /// Returns the name to give SQLite for a path. SQLite would read a path that starts with `file:` as a URI, and
  /// `:memory:` as no file at all.
  static func fileName(for path: String) -> String {
    path.utf8.first == UInt8(ascii: "/") ? path : "./" + path
  }

  /// Keeps every other process out for as long as this connection is open. Returns false if one has the file open now.
  func lockExclusively() -> Bool {
    sqlite3_busy_timeout(handle, 0)
    return sqlite3_exec(handle, "PRAGMA locking_mode = EXCLUSIVE; BEGIN EXCLUSIVE; COMMIT", nil, nil, nil)
      != SQLITE_BUSY
  }

  /// The file's path without symbolic links, beside which SQLite keeps its other files.
  var resolvedPath: String { sqlite3_db_filename(handle, "main").map { String(cString: $0) } ?? name }

  /// Whether the file has been removed or replaced. SQLite would go on writing to a file that no name leads to.
  var hasMoved: Bool {
    var answer: Int32 = 0
    sqlite3_file_control(handle, "main", SQLITE_FCNTL_HAS_MOVED, &answer)
    return answer != 0
  }

  private func prepared(_ sql: String) throws(RegistryError) -> OpaquePointer {
    if let known = statements[sql] { return known }
    var statement: OpaquePointer?
    let status = sqlite3_prepare_v2(handle, sql, -1, &statement, nil)
    guard let statement else { throw error(status) }
    statements[sql] = statement
    return statement
  }

  private func bind(_ value: SQLParameter, at index: Int32, in statement: OpaquePointer) -> Int32 {
    switch value {
    case .integer(nil), .text(nil): sqlite3_bind_null(statement, index)
    case .integer(let number?): sqlite3_bind_int64(statement, index, Int64(number))
    case .text(let text?): shim_sqlite3_bind_text_copy(statement, index, text, Int32(clamping: text.utf8.count))
    case .bytes(let bytes): shim_sqlite3_bind_blob_copy(statement, index, bytes, Int32(clamping: bytes.count))
    }
  }

  private func check(_ status: Int32) throws(RegistryError) {
    guard status == SQLITE_OK else { throw error(status) }
  }

  private func error(_ status: Int32) -> RegistryError {
    let message = String(cString: sqlite3_errmsg(handle))
    switch status {
    case SQLITE_CORRUPT, SQLITE_NOTADB: return .damaged(name, message)
    case SQLITE_FULL: return .diskFull(name)
    case SQLITE_BUSY: return .locked(name)
    case SQLITE_IOERR, SQLITE_CANTOPEN:
      let cause = "\(message), \(String(cString: strerror(sqlite3_system_errno(handle))))"
      var error = RegistryError.unusable(name, cause)
      error.diskError = cause
      error.isOutOfRoom = DiskReserve.meansNoRoom(sqlite3_system_errno(handle))
      return error
    default: return .unusable(name, message)
    }
  }
}

extension SQLite: Database {
  func execute(script: String) throws(RegistryError) {
    try check(sqlite3_exec(handle, script, nil, nil, nil))
  }

  func run(_ sql: String, _ values: [SQLParameter], each: (any ResultRow) throws(RegistryError) -> Void)
    throws(RegistryError) -> Int
  {
    let statement = try prepared(sql)
    defer { sqlite3_reset(statement) }
    for (index, value) in zip(Int32(1)..., values) { try check(bind(value, at: index, in: statement)) }
    while case let status = sqlite3_step(statement), status != SQLITE_DONE {
      guard status == SQLITE_ROW else { throw error(status) }
      try each(SQLiteRow(statement: statement))
    }
    return Int(sqlite3_changes(handle))
  }

  /// Does nothing, since a writer has locked the whole file.
  func acquire(_ lock: AdvisoryLock) {}

  func notify(channels: some Sequence<Int>) {}

  func hasUnnotifiedWrites() throws(RegistryError) -> Bool {
    let version = try number("PRAGMA data_version")
    defer { seenDataVersion = version }
    return version != seenDataVersion
  }

  /// Returns a constant, since a file is restored only while no gateway has it open.
  func epoch() -> String { "" }
}

private struct SQLiteRow: ResultRow {
  let statement: OpaquePointer

  func optionalInteger(_ column: Int32) -> Int? {
    sqlite3_column_type(statement, column) == SQLITE_NULL ? nil : Int(sqlite3_column_int64(statement, column))
  }

  func optionalText(_ column: Int32) -> String? {
    sqlite3_column_text(statement, column).map {
      String(
        decoding: UnsafeBufferPointer(start: $0, count: Int(sqlite3_column_bytes(statement, column))), as: UTF8.self)
    }
  }

  func bytes(_ column: Int32) -> [UInt8] {
    let start = sqlite3_column_blob(statement, column)
    return Array(UnsafeRawBufferPointer(start: start, count: Int(sqlite3_column_bytes(statement, column))))
  }
}
