/// A parameter of a statement. A null has a type too, which PostgreSQL must be told.
enum Value {
  case integer(Int?)
  case text(String?)
  case bytes([UInt8])

  init(_ number: Int?) { self = .integer(number) }
  init(_ text: String?) { self = .text(text) }
  init(_ flag: Bool) { self = .integer(flag ? 1 : 0) }
}

/// The row at which a statement stands. It is valid only inside the call that is given it.
protocol Row {
  func optionalInteger(_ column: Int32) -> Int?
  func optionalText(_ column: Int32) -> String?
  func bytes(_ column: Int32) -> [UInt8]
}

extension Row {
  func integer(_ column: Int32) -> Int { optionalInteger(column) ?? 0 }
  func text(_ column: Int32) -> String { optionalText(column) ?? "" }
}

enum TransactionKind {
  /// Sees one moment throughout.
  case reading
  /// Must start by raising the revision, which keeps all other such transactions waiting.
  case writing
  /// Runs beside others of its kind, and may be run a second time.
  case writingChannels
}

/// SQLite or PostgreSQL. Statements are the same for both, with `?` or `?1` for a parameter. Every call blocks, and all
/// come from one thread at a time.
protocol Database: AnyObject {
  /// For messages. It holds no password.
  var name: String { get }

  /// Says how many rows it changed. `each` may not use this database.
  func run(_ sql: String, _ values: [Value], each: (any Row) throws(RegistryError) -> Void) throws(RegistryError) -> Int
  /// What it wrote is on disk when this returns. If `body` throws, none of it is.
  func transaction<Result>(_ kind: TransactionKind, _ body: () throws -> Result) throws -> Result

  /// Keeps out, until the transaction ends, all others that take the same lock.
  func take(_ lock: Lock) throws(RegistryError)
  /// Other processes hear of these when the transaction commits.
  func announce(channels: some Sequence<Int>)
  /// Whether another process may have written since the last call, without a `NoticeListener` saying so.
  func hasUnannouncedWrites() throws(RegistryError) -> Bool
  /// Changes whenever what was read earlier may have been taken back, as by a failover or a restore.
  func era() throws(RegistryError) -> String
}

enum Lock {
  case schema
  case allChannels
  case channels(ofDevice: String)
}

extension Database {
  /// Says how many rows it changed.
  @discardableResult func execute(_ sql: String, _ values: Value...) throws(RegistryError) -> Int {
    try run(sql, values) { _ in }
  }

  func query<Item>(_ sql: String, _ values: [Value] = [], read: (any Row) throws(RegistryError) -> Item)
    throws(RegistryError) -> [Item]
  {
    var items: [Item] = []
    _ = try run(sql, values) { row throws(RegistryError) in items.append(try read(row)) }
    return items
  }

  func number(_ sql: String) throws(RegistryError) -> Int {
    try query(sql) { $0.integer(0) }.first ?? 0
  }
}
