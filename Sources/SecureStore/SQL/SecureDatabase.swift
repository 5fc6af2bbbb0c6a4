/// A SQLite database in a file of a store. Its journal and temporary files are encrypted too.
///
/// Threads may share an instance, and take turns. Any number of instances and processes may have one database open.
public final class SecureDatabase: Sendable {
  private let unlockedStore: UnlockedStore
  private let connection: SQLConnection

  /// Opens the database, and makes it if it is missing. Its folder must exist. A statement that waits for another
  /// connection for longer than `busyTimeout` throws `busy`.
  public init(store: SecureStore, path: String, busyTimeout: Duration = .seconds(30)) throws(SecureStoreError) {
    unlockedStore = try store.unlockedStore()
    let file = try unlockedStore.file(at: StorePath(path), creating: true, isShared: false)
    connection = try SQLConnection(file, in: unlockedStore.folder, keyring: unlockedStore.keyring, timeout: busyTimeout)
    try unlockedStore.register(connection)
    try connection.run("PRAGMA foreign_keys = ON")
  }

  /// Runs one statement with a parameter for each `?`, or several statements without any. Outside a transaction, each
  /// is durable when it ends. Returns how many rows the last one inserted, updated or deleted.
  @discardableResult public func execute(_ sql: String, _ parameters: [SQLValue] = []) throws(SecureStoreError) -> Int {
    try unlockedStore.check()
    return try connection.run(sql, parameters, keepingRows: false).changeCount
  }

  /// Runs a statement as `execute` does, and returns all its rows.
  public func query(_ sql: String, _ parameters: [SQLValue] = []) throws(SecureStoreError) -> [SQLRow] {
    try unlockedStore.check()
    return try connection.run(sql, parameters).rows
  }

  /// Commits all that `body` does, durably, or nothing if it throws. Other threads and other writers wait meanwhile,
  /// so `body` must use the database from its own thread. Transactions may be nested.
  @discardableResult public func transaction<Value>(_ body: () throws -> Value) throws -> Value {
    try unlockedStore.check()
    return try connection.transaction(writing: true) {
      let value = try body()
      try unlockedStore.check()
      return value
    }.get()
  }

  /// Closes the database, and rolls back an open transaction. Releasing it does the same.
  public func close() {
    connection.close()
  }
}
