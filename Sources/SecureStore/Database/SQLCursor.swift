/// A query's rows, read one at a time, so that memory doesn't grow with their number.
///
/// From its first row until it ends, is closed or is released, a cursor keeps other connections from committing. It may
/// or may not see changes that are made through its own database meanwhile. A cursor that was made in a transaction is
/// closed when that ends. Threads may share a cursor, and each row goes to one of them.
public final class SQLCursor<Element>: @unchecked Sendable {
  private enum State {
    case open
    case finished
    case failed(SecureStoreError)
  }

  private let database: ReopeningConnection
  private let opened: ReopeningConnection.Opened
  private let number: Int
  private let convert: @Sendable (SQLRow) throws(SecureStoreError) -> Element
  /// The lock that guards `state`. Nothing else is locked under it.
  private let mutex = RecursiveMutex()
  private var state: State = .open

  init(
    _ sql: String, _ arguments: SQLArguments, on database: ReopeningConnection,
    convert: @escaping @Sendable (SQLRow) throws(SecureStoreError) -> Element
  ) throws(SecureStoreError) {
    self.database = database
    self.convert = convert
    (opened, number) = try database.withTurn { opened throws(SecureStoreError) in
      let number = try opened.connection.withEngine { engine throws(SecureStoreError) in
        try engine.openCursor(sql, arguments)
      }
      return (opened, number)
    }.get()
  }

  deinit { close() }

  /// Returns the next row, or nil after the last. A cursor that was cut short keeps throwing, and never returns nil.
  ///
  /// - Throws: `SecureStoreError`: `locked` if the store has been locked since the cursor was made; `closed` if the
  ///   cursor, its transaction or its database has; `wiped`, `busy`, `damaged` or `sql`. A row that doesn't fit the
  ///   cursor's type is `invalidArgument`, and the next call goes on with the next row.
  public func next() throws(SecureStoreError) -> Element? {
    guard try isOpen else { return nil }
    try database.checkNotClosed()
    try opened.unlockedStore.recheck()
    guard let row = try opened.connection.withEngine(step) else { return nil }
    return try convert(row)
  }

  /// Calls `body` with each of the remaining rows, and then closes the cursor, even after an error.
  ///
  /// - Throws: The error of `body`, or what ``next()`` throws.
  public func forEach(_ body: (Element) throws -> Void) throws {
    defer { close() }
    while let element = try next() { try body(element) }
  }

  /// Ends the query before its last row, and lets other connections commit. Releasing the cursor does the same.
  public func close() {
    opened.connection.closeCursor(number)
  }

  private var isOpen: Bool {
    get throws(SecureStoreError) {
      switch mutex.withLock({ state }) {
      case .open: return true
      case .finished: return false
      case .failed(let error): throw error
      }
    }
  }

  private func step(in engine: SQLEngine) throws(SecureStoreError) -> SQLRow? {
    // Another thread may have reached the end while this one waited.
    guard try isOpen else { return nil }
    do {
      if let row = try engine.nextRow(ofCursor: number) { return row }
      end(as: .finished)
      return nil
    } catch {
      end(as: .failed(error))
      throw error
    }
  }

  /// Closes the statement, which SQLite would start again from the first row at the next step.
  private func end(as final: State) {
    mutex.withLock { state = final }
    close()
  }
}
