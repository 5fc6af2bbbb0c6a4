/// A SQLite connection that threads share. They take turns, for a statement or a transaction each.
final class SQLConnection: @unchecked Sendable {
  /// The lock that is held for a whole transaction.
  private let transactionMutex = RecursiveMutex()
  /// The lock that is held only inside SQLite, so that locking the store never waits for a caller's code.
  private let mutex = RecursiveMutex()
  private let keyring: Keyring
  private var engine: SQLEngine?
  private var transactionDepth = 0

  init(_ file: EncryptedFile, in folder: StoreFolder, keyring: Keyring, timeout: Duration) throws(SecureStoreError) {
    self.keyring = keyring
    engine = try SQLEngine(SQLFileSystem(database: file, in: folder, keyring: keyring, timeout: timeout))
  }

  @discardableResult
  func run(_ sql: String, _ parameters: [SQLValue] = [], keepingRows: Bool = true) throws(SecureStoreError)
    -> SQLEngine.StatementResult
  {
    transactionMutex.lock()
    defer { transactionMutex.unlock() }
    mutex.lock()
    defer { mutex.unlock() }
    try keyring.check()
    guard let engine else { throw SecureStoreError(.closed, "the database is closed") }
    // Some errors make SQLite roll back. If the caller ignored one, what follows must not be committed alone.
    guard transactionDepth == 0 || engine.isInTransaction else {
      throw SecureStoreError(.sql, "an earlier statement has ended the transaction")
    }
    return try engine.run(sql, parameters, keepingRows: keepingRows)
  }

  /// Runs `body` in a transaction. It throws its own errors, and returns that of `body` in the result. A writing
  /// transaction takes its lock at the start, so that what it reads stays true until it commits.
  func transaction<Value, Failure>(writing: Bool, _ body: () throws(Failure) -> Value) throws(SecureStoreError)
    -> Result<Value, Failure>
  {
    transactionMutex.lock()
    defer { transactionMutex.unlock() }
    let isNested = transactionDepth > 0
    try run(isNested ? "SAVEPOINT nested" : writing ? "BEGIN IMMEDIATE" : "BEGIN")
    transactionDepth += 1
    var isCommitted = false
    defer {
      if !isCommitted { _ = try? run(isNested ? "ROLLBACK TO nested; RELEASE nested" : "ROLLBACK") }
      transactionDepth -= 1
    }
    let result = Result(catching: body)
    guard case .success = result else { return result }
    try run(isNested ? "RELEASE nested" : "COMMIT")
    isCommitted = true
    return result
  }

  func close() {
    mutex.withLock { engine = nil }
  }
}
