/// A parameter of a statement. A null has a type too, which PostgreSQL must be told.
enum SQLParameter {
  case integer(Int?)
  case text(String?)
  case bytes([UInt8])

  init(_ number: Int?) { self = .integer(number) }
  init(_ text: String?) { self = .text(text) }
  init(_ flag: Bool) { self = .integer(flag ? 1 : 0) }
}

/// The current row of a query's result. It is valid only inside the closure that receives it.
protocol ResultRow {
  func optionalInteger(_ column: Int32) -> Int?
  func optionalText(_ column: Int32) -> String?
  func bytes(_ column: Int32) -> [UInt8]
}

extension ResultRow {
  func integer(_ column: Int32) -> Int { optionalInteger(column) ?? 0 }
  func text(_ column: Int32) -> String { optionalText(column) ?? "" }
}

/// The kinds of transaction, which differ in their isolation and locks.
enum TransactionKind {
  /// Reads from one snapshot.
  case reading
  /// Must start by raising the revision, which keeps all other such transactions waiting.
  case writing
  /// Runs beside others of its kind, and may be run a second time.
  case writingChannels
}

/// A connection to SQLite or PostgreSQL. Statements are the same for both, with `?` or `?1` for a parameter. Every call
/// blocks, and all come from one thread at a time.
protocol Database: AnyObject {
  /// The database's name for messages. It holds no password.
  var name: String { get }

  /// Runs a statement, calls `each` for every row, and returns how many rows it changed. `each` may not use this
  /// database.
  func run(_ sql: String, _ values: [SQLParameter], each: (any ResultRow) throws(RegistryError) -> Void)
    throws(RegistryError) -> Int
  /// Runs `body` as one transaction. What it wrote is on disk when this returns. If `body` throws, none of it is.
  /// A write that meets a full disk may be run again.
  func transaction<Result>(_ kind: TransactionKind, priority: WritePriority, _ body: () throws -> Result) throws
    -> Result

  /// Acquires a lock, and holds it until the transaction ends.
  func acquire(_ lock: AdvisoryLock) throws(RegistryError)
  /// Notifies other processes, when the transaction commits, that these channels have changed.
  func notify(channels: some Sequence<Int>)
  /// Whether another process may have written since the last call, without a `NoticeListener` saying so.
  func hasUnnotifiedWrites() throws(RegistryError) -> Bool
  /// Returns a value that changes whenever data that was read earlier may have been rolled back, as by a failover or a
  /// restore.
  func epoch() throws(RegistryError) -> String
}

/// The locks that transactions take in PostgreSQL. SQLite needs none, since a writer locks the whole file.
enum AdvisoryLock {
  case schema
  /// Shared by the connections of gateways for as long as they last, and held alone by a restore.
  case inUse
  case allChannels
  case channels(ofDevice: String)
}

extension Database {
  func transaction<Result>(_ kind: TransactionKind, _ body: () throws -> Result) throws -> Result {
    try transaction(kind, priority: .ordinary, body)
  }

  /// Runs a statement, and returns how many rows it changed.
  @discardableResult func execute(_ sql: String, _ values: SQLParameter...) throws(RegistryError) -> Int {
    try run(sql, values) { _ in }
  }

  func query<Item>(_ sql: String, _ values: [SQLParameter] = [], read: (any ResultRow) throws(RegistryError) -> Item)
    throws(RegistryError) -> [Item]
  {
    var items: [Item] = []
    _ = try run(sql, values) { row throws(RegistryError) in items.append(try read(row)) }
    return items
  }

  /// Returns the first value of a query's result, or 0 if it has no rows.
  func number(_ sql: String) throws(RegistryError) -> Int {
    try query(sql) { $0.integer(0) }.first ?? 0
  }
}
