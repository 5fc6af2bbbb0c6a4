import CSQLite

/// The wrapper around a SQLite connection. Calls come from one thread at a time.
final class SQLEngine {
  typealias StatementResult = (rows: [SQLRow], changeCount: Int)
  private static let statementLimit = 64

  private let files: SQLFileSystem
  private var handle: OpaquePointer?
  /// The cached statements. They are keyed by bytes, since strings that Swift calls equal may differ for SQLite.
  private var statements: [[UInt8]: SQLStatement] = [:]

  init(_ files: SQLFileSystem) throws(SecureStoreError) {
    self.files = files
    let flags = SQLITE_OPEN_READWRITE | SQLITE_OPEN_NOMUTEX | SQLITE_OPEN_PRIVATECACHE
    let status = sqlite3_open_v2("database", &handle, flags, files.name)
    guard status == SQLITE_OK else { throw error(status) }
    let context = Unmanaged.passUnretained(files).toOpaque()
    sqlite3_busy_handler(handle, { SQLFileSystem.at($0).waitForLock(isFirstTry: $1 == 0) ? 1 : 0 }, context)
    sqlite3_progress_handler(handle, 10_000, { SQLFileSystem.at($0).keyring.closeReason == nil ? 0 : 1 }, context)
    sqlite3_set_authorizer(
      handle, { context, action, first, second, _, _ in SQLFileSystem.at(context).authorize(action, first, second) },
      context)
  }

  deinit {
    statements = [:]
    sqlite3_close(handle)
    files.database.close(saving: false)
  }

  var isInTransaction: Bool { sqlite3_get_autocommit(handle) == 0 }

  func run(_ sql: String, _ parameters: [SQLValue], keepingRows: Bool) throws(SecureStoreError) -> StatementResult {
    files.failure = nil
    let text = Array(sql.utf8)
    if let known = statements[text] { return try run(known, parameters, keepingRows: keepingRows) }
    guard !text.contains(0) else { throw SecureStoreError(.invalidArgument, "SQL can't hold a NUL; use a parameter") }
    let terminated = sql.utf8CString
    var offset = 0
    var result = StatementResult([], 0)
    while let statement = try prepare(terminated, from: &offset) {
      if !parameters.isEmpty {
        guard case .success(nil) = Result(catching: { try prepare(terminated, from: &offset) }) else {
          throw SecureStoreError(.invalidArgument, "only a single statement can take parameters")
        }
        if statements.count == Self.statementLimit { statements = [:] }
        statements[text] = statement
      }
      result = try run(statement, parameters, keepingRows: keepingRows)
    }
    return result
  }

  private func run(_ statement: SQLStatement, _ parameters: [SQLValue], keepingRows: Bool) throws(SecureStoreError)
    -> StatementResult
  {
    guard statement.parameterCount == parameters.count else {
      throw SecureStoreError(
        .invalidArgument, "the statement takes \(statement.parameterCount) parameters, and got \(parameters.count)")
    }
    let changesBefore = sqlite3_total_changes64(handle)
    var rows: [SQLRow] = []
    let status = statement.run(parameters, keepingRows: keepingRows, into: &rows)
    guard status == SQLITE_DONE else { throw error(status) }
    return (rows, sqlite3_total_changes64(handle) == changesBefore ? 0 : Int(sqlite3_changes64(handle)))
  }

  /// Compiles the next statement and moves `offset` past it; nil if there is none.
  private func prepare(_ sql: ContiguousArray<CChar>, from offset: inout Int) throws(SecureStoreError) -> SQLStatement?
  {
    var statement: OpaquePointer?
    let status = sql.withUnsafeBufferPointer { sql in
      var rest: UnsafePointer<CChar>?
      let status = sqlite3_prepare_v2(handle, sql.baseAddress?.advanced(by: offset), -1, &statement, &rest)
      if let rest, let start = sql.baseAddress { offset = rest - start }
      return status
    }
    guard status == SQLITE_OK else { throw error(status) }
    return statement.map(SQLStatement.init)
  }

  private func error(_ status: Int32) -> SecureStoreError {
    if let cause = files.keyring.closeReason ?? files.failure { return cause }
    let message = String(cString: sqlite3_errmsg(handle))
    return switch status {
    case SQLITE_BUSY: SecureStoreError(.busy, "another connection has held \(files.databaseName) for too long")
    case SQLITE_CORRUPT, SQLITE_NOTADB: .damaged(files.databaseName, message)
    // No file of ours fails to open without a cause, so this is the write-ahead log.
    case SQLITE_CANTOPEN:
      SecureStoreError(
        .unsupportedFormat, "\(files.databaseName) is in WAL mode; give it journal_mode DELETE before it is stored")
    case SQLITE_CONSTRAINT: SecureStoreError(.constraint, message)
    case SQLITE_TOOBIG: SecureStoreError(.tooLarge, message)
    case SQLITE_READONLY where sqlite3_extended_errcode(handle) == shim_SQLITE_READONLY_DBMOVED:
      SecureStoreError(.notFound, "\(files.databaseName) has been removed or replaced")
    default: SecureStoreError(.sql, message)
    }
  }
}
