import CSQLite

/// The wrapper around a SQLite connection. Calls come from one thread at a time.
final class SQLEngine {
  typealias StatementResult = (rows: [SQLRow], changeCount: Int)

  let files: SQLFileSystem
  /// Whether statements that would change the database are refused.
  var isReadOnly = false
  /// The names of the PRAGMAs that have been given a value since the owner last emptied this set.
  var changedPragmas: Set<String> = []
  /// The number that the next cursor gets.
  private(set) var nextCursor = 0
  private var handle: OpaquePointer?
  private var statements = SQLStatementCache()
  /// The statements of the open cursors. They are kept here, since SQLite doesn't close a connection that has any.
  private var cursors: [Int: SQLStatement] = [:]

  init(_ files: SQLFileSystem) throws(SecureStoreError) {
    self.files = files
    let flags = SQLITE_OPEN_READWRITE | SQLITE_OPEN_NOMUTEX | SQLITE_OPEN_PRIVATECACHE
    let status = sqlite3_open_v2("database", &handle, flags, files.name)
    guard status == SQLITE_OK else { throw error(status) }
    let context = Unmanaged.passUnretained(files).toOpaque()
    sqlite3_busy_handler(handle, { SQLFileSystem.at($0).waitForLock(isFirstTry: $1 == 0) ? 1 : 0 }, context)
    sqlite3_progress_handler(handle, 10_000, { SQLFileSystem.at($0).shouldInterrupt() ? 1 : 0 }, context)
    sqlite3_set_authorizer(
      handle, { context, action, first, second, _, _ in SQLFileSystem.at(context).authorize(action, first, second) },
      context)
  }

  deinit {
    statements.removeAll()
    cursors = [:]
    sqlite3_close(handle)
    files.database.close(saving: false)
  }

  var isInTransaction: Bool { sqlite3_get_autocommit(handle) == 0 }

  /// Runs one statement with its arguments, or several without any. The result is that of the last.
  func run(_ sql: String, _ arguments: SQLArguments, keepingRows: Bool) throws(SecureStoreError) -> StatementResult {
    files.failure = nil
    if let known = statements[sql] { return try run(known, arguments, keepingRows: keepingRows) }
    let text = try Self.terminated(sql)
    var offset = 0
    var result = StatementResult([], 0)
    var isFirst = true
    while let statement = try prepare(text, from: &offset) {
      // SQLite carries out most PRAGMAs while it compiles them, so those are never cached.
      let pragma = files.pragma
      if let pragma, pragma.hasValue { changedPragmas.insert(pragma.name) }
      if !arguments.isEmpty { try checkNothingFollows(in: text, from: &offset) }
      if isFirst, pragma == nil, offset == text.count - 1 { statements.insert(statement, for: sql) }
      isFirst = false
      result = try run(statement, arguments, keepingRows: keepingRows)
    }
    return result
  }

  /// Runs a statement that begins or ends a transaction. It is not interrupted, since SQLite may report an interruption
  /// after the statement has taken effect.
  func control(_ sql: String) throws(SecureStoreError) {
    let wasReadOnly = isReadOnly
    isReadOnly = false
    files.isInterruptible = false
    defer {
      isReadOnly = wasReadOnly
      files.isInterruptible = true
    }
    _ = try run(sql, .positional([]), keepingRows: false)
  }

  /// Compiles a query for a cursor, and returns the cursor's number. No number is used twice.
  func openCursor(_ sql: String, _ arguments: SQLArguments) throws(SecureStoreError) -> Int {
    files.failure = nil
    let text = try Self.terminated(sql)
    var offset = 0
    // A statement that writes would keep every later one from being committed until the cursor ends.
    guard let statement = try prepare(text, from: &offset), statement.isReadOnly, statement.hasColumns else {
      throw SecureStoreError(.invalidArgument, "a cursor needs a statement that returns rows and changes nothing")
    }
    try checkNothingFollows(in: text, from: &offset)
    try bind(arguments, to: statement)
    cursors[nextCursor] = statement
    nextCursor += 1
    return nextCursor - 1
  }

  /// Returns a cursor's next row, or nil at its end.
  func nextRow(ofCursor number: Int) throws(SecureStoreError) -> SQLRow? {
    guard let statement = cursors[number] else {
      throw SecureStoreError(.closed, "the cursor has been closed, or the transaction in which it was made has ended")
    }
    files.failure = nil
    return try step(statement) ? statement.currentRow() : nil
  }

  func closeCursor(_ number: Int) {
    cursors[number] = nil
  }

  /// Closes the cursors that were opened since `nextCursor` was `first`.
  func closeCursors(from first: Int) {
    if first < nextCursor { cursors = cursors.filter { $0.key < first } }
  }

  private func run(_ statement: SQLStatement, _ arguments: SQLArguments, keepingRows: Bool) throws(SecureStoreError)
    -> StatementResult
  {
    guard !isReadOnly || statement.isReadOnly else {
      throw SecureStoreError(.invalidArgument, "a reading transaction can't change the database")
    }
    defer { statement.reset() }
    try bind(arguments, to: statement)
    let changesBefore = sqlite3_total_changes64(handle)
    var rows: [SQLRow] = []
    while try step(statement) {
      if keepingRows { rows.append(statement.currentRow()) }
    }
    return (rows, sqlite3_total_changes64(handle) == changesBefore ? 0 : Int(sqlite3_changes64(handle)))
  }

  private func bind(_ arguments: SQLArguments, to statement: SQLStatement) throws(SecureStoreError) {
    let status = statement.bind(try arguments.values(for: statement.parameterNames))
    guard status == SQLITE_OK else { throw error(status) }
  }

  /// Runs a statement up to its next row, and returns whether there is one.
  private func step(_ statement: SQLStatement) throws(SecureStoreError) -> Bool {
    files.hasCommitted = false
    let status = statement.step()
    // A lock of the store has cut short what follows the commit. The app would repeat a write that it took for failed.
    if status == SQLITE_IOERR, files.hasCommitted, files.keyring.closeReason != nil { return false }
    guard status == SQLITE_ROW || status == SQLITE_DONE else { throw error(status) }
    return status == SQLITE_ROW
  }

  private static func terminated(_ sql: String) throws(SecureStoreError) -> ContiguousArray<CChar> {
    guard !sql.utf8.contains(0) else {
      throw SecureStoreError(.invalidArgument, "SQL can't hold a NUL; use a parameter")
    }
    return sql.utf8CString
  }

  private func checkNothingFollows(in text: ContiguousArray<CChar>, from offset: inout Int) throws(SecureStoreError) {
    guard case .success(nil) = Result(catching: { try prepare(text, from: &offset) }) else {
      throw SecureStoreError(.invalidArgument, "only a single statement can take parameters or have a cursor")
    }
  }

  /// Compiles the next statement and moves `offset` past it; nil if there is none.
  private func prepare(_ sql: ContiguousArray<CChar>, from offset: inout Int) throws(SecureStoreError) -> SQLStatement?
  {
    files.pragma = nil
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
      .removedOrReplaced(files.databaseName)
    default: SecureStoreError(.sql, message)
    }
  }
}
