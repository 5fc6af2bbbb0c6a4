/// A database's connection, which is opened again when its store has been locked and unlocked.
///
/// It is replaced only between a thread's turns. A transaction is one turn, and a cursor keeps the connection on which it
/// began, so neither continues on a new one.
final class ReopeningConnection: @unchecked Sendable {
  /// A connection, and the store from the unlock before it was opened to the next lock.
  typealias Opened = (connection: SQLConnection, unlockedStore: UnlockedStore)

  private let store: SecureStore
  private let fileID: FileID
  private let name: String
  private let timeout: Duration
  private let setup: String
  /// The lock that is held for a turn. It guards `turnDepth`, and changes to `current`.
  private let turnMutex = RecursiveMutex()
  /// The lock that guards `isClosed` and changes to `current`, so that closing never waits for a caller's code.
  private let mutex = RecursiveMutex()
  private var current: Opened
  private var turnDepth = 0
  private var isClosed = false

  init(store: SecureStore, path: String, timeout: Duration, setup: String) throws(SecureStoreError) {
    let unlockedStore = try store.unlockedStore()
    let path = try StorePath(path)
    let file = try unlockedStore.file(at: path, creating: true, isShared: false)
    self.store = store
    self.timeout = timeout
    self.setup = "PRAGMA foreign_keys = ON; \(setup)"
    fileID = file.id
    name = path.description
    current = try Self.connect(to: file, in: unlockedStore, timeout: timeout, running: [self.setup])
  }

  /// Calls `body` with a usable connection, and keeps other threads waiting meanwhile. Calls from `body` get the same
  /// connection.
  func withTurn<Value, Failure>(_ body: (Opened) throws(Failure) -> Value) throws(SecureStoreError)
    -> Result<Value, Failure>
  {
    turnMutex.lock()
    defer { turnMutex.unlock() }
    try checkNotClosed()
    if turnDepth > 0 {
      try current.unlockedStore.recheck()
    } else {
      do { try current.unlockedStore.check() } catch {
        guard error.kind == .locked else { throw error }
        try reopen()
      }
    }
    turnDepth += 1
    defer { turnDepth -= 1 }
    return Result { () throws(Failure) in try body(current) }
  }

  func run(_ sql: String, _ arguments: SQLArguments, keepingRows: Bool) throws(SecureStoreError)
    -> SQLEngine.StatementResult
  {
    turnMutex.lock()
    defer { turnMutex.unlock() }
    do {
      return try withTurn { opened throws(SecureStoreError) in
        try opened.connection.run(sql, arguments, keepingRows: keepingRows)
      }.get()
    } catch {
      guard error.kind == .locked, current.connection.hasManualTransaction else { throw error }
      // The lock has rolled the transaction back, and this statement may be the caller's end of it.
      let words = sql.lowercased().split { !$0.isLetter }
      let isRollback = words == ["rollback"] || words == ["rollback", "transaction"]
      guard isRollback || words.first == "commit" || words.first == "end" else { throw error }
      current.connection.hasManualTransaction = false
      guard isRollback, store.isUnlocked else { throw error }
      return ([], 0)
    }
  }

  /// Whether the calling thread is in a transaction. It must have the turn, once.
  var isInTransaction: Bool { turnDepth > 1 || current.connection.hasManualTransaction }

  func checkNotClosed() throws(SecureStoreError) {
    guard !mutex.withLock({ isClosed }) else { throw .databaseClosed }
  }

  func close() {
    mutex.withLock {
      isClosed = true
      return current.connection
    }.close()
  }

  private func reopen() throws(SecureStoreError) {
    let unlockedStore = try store.unlockedStore()
    guard !current.connection.hasManualTransaction else {
      throw SecureStoreError(.locked, "locking the store has rolled back the open transaction; run ROLLBACK to end it")
    }
    // The thread that locked the store may not have released the old connection's locks yet.
    current.connection.close()
    let opened = try Self.connect(
      to: unlockedStore.reopenFile(fileID, name: name), in: unlockedStore, timeout: timeout,
      running: [setup, current.connection.settings.script])
    mutex.lock()
    defer { mutex.unlock() }
    try checkNotClosed()
    current = opened
  }

  private static func connect(
    to file: EncryptedFile, in unlockedStore: UnlockedStore, timeout: Duration, running scripts: [String]
  ) throws(SecureStoreError) -> Opened {
    let connection = try SQLConnection(file, in: unlockedStore.folder, keyring: unlockedStore.keyring, timeout: timeout)
    try unlockedStore.register(connection)
    for script in scripts { try connection.run(script) }
    return (connection, unlockedStore)
  }
}
