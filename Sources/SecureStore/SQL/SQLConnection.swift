/// A SQLite connection that threads share. They take turns, for a statement or a transaction each. Once it is closed, or
/// its store is locked, it stays unusable.
final class SQLConnection: @unchecked Sendable {
  /// The lock that is held for a whole transaction.
  private let transactionMutex = RecursiveMutex()
  /// The lock that is held only inside SQLite, so that locking the store never waits for a caller's code.
  private let mutex = RecursiveMutex()
  private let keyring: Keyring
  private var engine: SQLEngine?
  private var transactionDepth = 0
  /// The settings that statements have changed. Like the next property, it outlasts the engine, and only the thread
  /// whose turn it is may use it.
  private(set) var settings = SQLSettings()
  /// Whether the caller has begun a transaction with a statement of its own, and has not seen it end.
  var hasManualTransaction = false

  init(_ file: EncryptedFile, in folder: StoreFolder, keyring: Keyring, timeout: Duration) throws(SecureStoreError) {
    self.keyring = keyring
    engine = try SQLEngine(SQLFileSystem(database: file, in: folder, keyring: keyring, timeout: timeout))
  }

  @discardableResult
  func run(_ sql: String, _ values: [SQLValue] = []) throws(SecureStoreError) -> SQLEngine.StatementResult {
    try run(sql, .positional(values), keepingRows: true)
  }

  func run(_ sql: String, _ arguments: SQLArguments, keepingRows: Bool) throws(SecureStoreError)
    -> SQLEngine.StatementResult
  {
    try withEngine { engine throws(SecureStoreError) in
      defer { if !engine.changedPragmas.isEmpty { settings.update(from: engine) } }
      do throws(SecureStoreError) {
        let result = try engine.run(sql, arguments, keepingRows: keepingRows)
        hasManualTransaction = transactionDepth == 0 && engine.isInTransaction
        return result
      } catch {
        // A lock that interrupts a statement makes SQLite roll back, which the caller has no way to see.
        if error.kind != .locked { hasManualTransaction = transactionDepth == 0 && engine.isInTransaction }
        throw error
      }
    }
  }

  /// Runs `body` in a transaction. It throws its own errors, and returns that of `body` in the result. A writing
  /// transaction takes its lock at the start, so that what it reads stays true until it commits.
  func transaction<Value, Failure>(writing: Bool, _ body: () throws(Failure) -> Value) throws(SecureStoreError)
    -> Result<Value, Failure>
  {
    transactionMutex.lock()
    defer { transactionMutex.unlock() }
    let isNested = transactionDepth > 0
    let (wasReadOnly, firstCursor) = try withEngine { engine throws(SecureStoreError) in
      try engine.control(isNested ? "SAVEPOINT nested" : writing ? "BEGIN IMMEDIATE" : "BEGIN")
      defer { if !writing { engine.isReadOnly = true } }
      return (engine.isReadOnly, engine.nextCursor)
    }
    transactionDepth += 1
    var isCommitted = false
    defer {
      if !isCommitted { try? control(isNested ? "ROLLBACK TO nested; RELEASE nested" : "ROLLBACK") }
      transactionDepth -= 1
    }
    let result = Result(catching: body)
    mutex.withLock {
      engine?.isReadOnly = wasReadOnly
      engine?.closeCursors(from: firstCursor)
    }
    guard case .success = result else { return result }
    try control(isNested ? "RELEASE nested" : "COMMIT")
    isCommitted = true
    return result
  }

  /// Runs `body` with foreign keys not enforced, and tells it whether they are enforced otherwise. Call it outside a
  /// transaction, since SQLite ignores the change in one.
  func withoutForeignKeys(_ body: (_ areEnforced: Bool) throws -> Void) throws {
    transactionMutex.lock()
    defer { transactionMutex.unlock() }
    guard try run("PRAGMA foreign_keys").rows.first?[0] == 1 else { return try body(false) }
    defer {
      _ = try? run("PRAGMA foreign_keys = ON")
      // That fails if the store has been locked, but the next connection must enforce them too.
      settings.record("foreign_keys", as: "1")
    }
    try run("PRAGMA foreign_keys = OFF")
    try body(true)
  }

  /// Makes statements and waits for a lock fail once `cancellation` is cancelled.
  func setCancellation(_ cancellation: Cancellation?) {
    mutex.withLock { engine?.files.cancellation = cancellation }
  }

  /// Calls `body` with the engine when it is this thread's turn.
  func withEngine<Value>(_ body: (SQLEngine) throws(SecureStoreError) -> Value) throws(SecureStoreError) -> Value {
    transactionMutex.lock()
    defer { transactionMutex.unlock() }
    mutex.lock()
    defer { mutex.unlock() }
    try keyring.check()
    guard let engine else { throw .databaseClosed }
    // Some errors make SQLite roll back. If the caller ignored one, what follows must not be committed alone.
    guard transactionDepth == 0 || engine.isInTransaction else {
      throw SecureStoreError(.sql, "an earlier statement has ended the transaction")
    }
    return try body(engine)
  }

  /// Closes a cursor without waiting for another thread's transaction.
  func closeCursor(_ number: Int) {
    mutex.withLock { engine?.closeCursor(number) }
  }

  func close() {
    mutex.withLock { engine = nil }
  }

  private func control(_ sql: String) throws(SecureStoreError) {
    try withEngine { engine throws(SecureStoreError) in try engine.control(sql) }
  }
}

extension SecureStoreError {
  static let databaseClosed = Self(.closed, "the database is closed")
}
