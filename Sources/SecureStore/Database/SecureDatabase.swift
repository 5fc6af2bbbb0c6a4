import Dispatch

/// A SQLite database in a file of a store. Its journal and temporary files are encrypted too.
///
/// Threads may share an instance, and take turns. Any number of instances and processes may have one database open.
/// Calls block, except the async ones: ``read(_:)``, ``write(_:)`` and ``open(store:path:busyTimeout:setup:migrations:)``.
///
/// While the store is locked, calls throw `locked`. After an unlock the same instance works again, with the PRAGMAs that
/// it had, but without its temporary tables. A transaction or cursor that the lock interrupted keeps throwing `locked`.
public final class SecureDatabase: Sendable {
  let connection: ReopeningConnection
  /// The queue on which async calls run. It is serial, so calls that wait for their turn hold no thread.
  let queue = DispatchQueue(label: "sallyport.database")

  /// Opens the database, and makes it if it is missing. Its folder must exist. A statement that waits for another
  /// connection for longer than `busyTimeout` throws `busy`.
  ///
  /// - Throws: `SecureStoreError`: `notFound` without the folder, `isDirectory`, `locked`, `wiped` or `damaged`.
  public convenience init(store: SecureStore, path: String, busyTimeout: Duration = .seconds(30))
    throws(SecureStoreError)
  {
    try self.init(store: store, path: path, busyTimeout: busyTimeout, setup: "")
  }

  /// Opens the database as ``init(store:path:busyTimeout:)`` does, and runs the statements in `setup`, now and whenever it
  /// connects again after a lock. They are the place for temporary tables, views and triggers.
  ///
  /// - Throws: `SecureStoreError`, as the other initialiser does, or as ``execute(_:_:)`` does for `setup`.
  public init(store: SecureStore, path: String, busyTimeout: Duration = .seconds(30), setup: String)
    throws(SecureStoreError)
  {
    connection = try ReopeningConnection(store: store, path: path, timeout: busyTimeout, setup: setup)
  }

  /// Runs one statement with a parameter for each `?`, or several statements without any. Outside a transaction, each
  /// is durable when it ends. Returns how many rows the last one inserted, updated or deleted.
  ///
  /// - Throws: `SecureStoreError`: `sql` for a wrong statement, `invalidArgument` for parameters that don't fit it,
  ///   `constraint`, `busy`, `diskFull`, `damaged`, `notFound` if the file was removed, `locked`, `wiped` or `closed`.
  @discardableResult public func execute(_ sql: String, _ parameters: [SQLValue] = []) throws(SecureStoreError) -> Int {
    try connection.run(sql, .positional(parameters), keepingRows: false).changeCount
  }

  /// Runs one statement with plain values as its parameters, such as `[id, name]` or `["id": id]`. Returns how many rows
  /// it inserted, updated or deleted.
  ///
  /// - Throws: `SecureStoreError`, as the form with `[SQLValue]` does. A missing or unused name, and a value that SQLite
  ///   can't hold, are `invalidArgument`.
  @discardableResult @_disfavoredOverload
  public func execute(_ sql: String, _ parameters: SQLParameters) throws(SecureStoreError) -> Int {
    try connection.run(sql, parameters.arguments(), keepingRows: false).changeCount
  }

  /// Runs one statement whose named parameters are properties of `value`, as ``SQLParameters/init(encoding:)`` describes.
  /// Returns how many rows it inserted, updated or deleted.
  ///
  /// - Throws: `SecureStoreError`, as ``execute(_:_:)`` does. A property that can't be encoded is `invalidArgument`.
  @discardableResult public func execute(_ sql: String, encoding value: some Encodable) throws(SecureStoreError) -> Int
  {
    try execute(sql, SQLParameters(encoding: value))
  }

  /// Runs a statement as `execute` does, and returns all its rows.
  ///
  /// - Throws: `SecureStoreError`, as ``execute(_:_:)`` does.
  public func query(_ sql: String, _ parameters: [SQLValue] = []) throws(SecureStoreError) -> [SQLRow] {
    try connection.run(sql, .positional(parameters), keepingRows: true).rows
  }

  /// Runs a statement with plain values as its parameters, and returns all its rows.
  ///
  /// - Throws: `SecureStoreError`, as ``execute(_:_:)`` does.
  @_disfavoredOverload
  public func query(_ sql: String, _ parameters: SQLParameters) throws(SecureStoreError) -> [SQLRow] {
    try connection.run(sql, parameters.arguments(), keepingRows: true).rows
  }

  /// Runs a statement, and returns all its rows decoded as ``SQLRow/decode(as:)`` describes.
  ///
  /// - Throws: `SecureStoreError`, as ``execute(_:_:)`` does. A row that doesn't fit `type` is `invalidArgument`.
  public func query<Value: Decodable>(_ sql: String, _ parameters: SQLParameters = [], as type: Value.Type)
    throws(SecureStoreError) -> [Value]
  {
    try query(sql, parameters).map { row throws(SecureStoreError) in try row.decode(as: type) }
  }

  /// Returns a cursor that reads a query's rows one at a time.
  ///
  /// - Throws: `SecureStoreError`, as ``execute(_:_:)`` does. Anything but one statement that only reads is
  ///   `invalidArgument`.
  public func cursor(_ sql: String, _ parameters: SQLParameters = []) throws(SecureStoreError) -> SQLCursor<SQLRow> {
    try SQLCursor(sql, parameters.arguments(), on: connection) { $0 }
  }

  /// Returns a cursor that reads a query's rows one at a time, and decodes each as ``SQLRow/decode(as:)`` describes.
  ///
  /// - Throws: `SecureStoreError`, as ``cursor(_:_:)`` does.
  public func cursor<Value: Decodable & SendableMetatype>(
    _ sql: String, _ parameters: SQLParameters = [], as type: Value.Type
  ) throws(SecureStoreError) -> SQLCursor<Value> {
    try SQLCursor(sql, parameters.arguments(), on: connection) { row throws(SecureStoreError) in
      try row.decode(as: type)
    }
  }

  /// Commits all that `body` does, durably, or nothing if it throws. Other threads and other writers wait meanwhile,
  /// so `body` must use the database from its own thread. Transactions may be nested.
  ///
  /// - Throws: The error of `body`, or a `SecureStoreError`: `busy`, `constraint` for a deferred one, `diskFull`,
  ///   `locked` if the store was locked at any time before the commit, `wiped` or `closed`.
  @discardableResult public func transaction<Value>(_ body: () throws -> Value) throws -> Value {
    try transaction(writing: true, body)
  }

  /// Runs `body` on one version of the database, so that several queries agree. Other threads wait meanwhile, as do the
  /// commits of other connections. A statement that would change the database throws `invalidArgument`.
  ///
  /// - Throws: The error of `body`, or a `SecureStoreError`: `locked`, `wiped` or `closed`.
  public func readTransaction<Value>(_ body: () throws -> Value) throws -> Value {
    try transaction(writing: false, body)
  }

  /// Closes the database for good, and rolls back an open transaction. Releasing it and its cursors does the same.
  public func close() {
    connection.close()
  }

  func transaction<Value>(writing: Bool, _ body: () throws -> Value) throws -> Value {
    try connection.withTurn { opened in
      try opened.connection.transaction(writing: writing) {
        let value = try body()
        try opened.unlockedStore.check()
        return value
      }.get()
    }.get()
  }
}
