import Dispatch

extension SecureDatabase {
  /// Opens a database as ``init(store:path:busyTimeout:setup:)`` does and applies `migrations`, on a thread of its own.
  /// Without `migrations`, it doesn't check which ones the database has.
  ///
  /// - Throws: What the initialiser and ``migrate(_:)`` throw.
  public static func open(
    store: SecureStore, path: String, busyTimeout: Duration = .seconds(30), setup: String = "",
    migrations: [SQLMigration]? = nil
  ) async throws -> SecureDatabase {
    try await run(on: DispatchQueue(label: "sallyport.database")) {
      let database = try SecureDatabase(store: store, path: path, busyTimeout: busyTimeout, setup: setup)
      if let migrations { try database.migrate(migrations) }
      return database
    }
  }

  /// Runs `body` as ``readTransaction(_:)`` does, on the database's own thread, so that no thread of Swift's waits for the
  /// disk. `body` is given this database. Cancelling the task interrupts it.
  ///
  /// - Throws: `CancellationError`, or what ``readTransaction(_:)`` throws.
  public func read<Value: Sendable>(_ body: @escaping @Sendable (SecureDatabase) throws -> Value) async throws -> Value
  {
    try await transactionOnQueue(writing: false, body)
  }

  /// Runs `body` as ``transaction(_:)`` does, on the database's own thread, so that no thread of Swift's waits for the
  /// disk. `body` is given this database. Cancelling the task before the commit interrupts it and rolls it back.
  ///
  /// - Throws: `CancellationError`, or what ``transaction(_:)`` throws.
  @discardableResult
  public func write<Value: Sendable>(_ body: @escaping @Sendable (SecureDatabase) throws -> Value) async throws -> Value
  {
    try await transactionOnQueue(writing: true, body)
  }

  private func transactionOnQueue<Value: Sendable>(
    writing: Bool, _ body: @escaping @Sendable (SecureDatabase) throws -> Value
  ) async throws -> Value {
    let cancellation = Cancellation()
    return try await withTaskCancellationHandler {
      try await Self.run(on: queue) { try self.transaction(writing: writing, until: cancellation, body) }
    } onCancel: {
      cancellation.cancel()
    }
  }

  private func transaction<Value>(
    writing: Bool, until cancellation: Cancellation, _ body: (SecureDatabase) throws -> Value
  ) throws -> Value {
    guard !cancellation.isCancelled else { throw CancellationError() }
    do {
      return try connection.withTurn { opened in
        opened.connection.setCancellation(cancellation)
        defer { opened.connection.setCancellation(nil) }
        return try transaction(writing: writing) {
          let value = try body(self)
          guard !cancellation.isCancelled else { throw CancellationError() }
          return value
        }
      }.get()
    } catch let error as SecureStoreError where cancellation.isCancelled && [.sql, .busy].contains(error.kind) {
      // These are what an interrupted statement and an abandoned wait throw.
      throw CancellationError()
    }
  }

  private static func run<Value: Sendable>(on queue: DispatchQueue, _ work: @escaping @Sendable () throws -> Value)
    async throws -> Value
  {
    let outcome = Outcome<Value>()
    await withCheckedContinuation { continuation in
      queue.async {
        outcome.set(Result(catching: work))
        continuation.resume()
      }
    }
    return try outcome.get()
  }
}

/// The result of work on another thread. ThreadSanitizer can't follow a value through a continuation that is resumed
/// before its task has paused, but it can through a lock.
private final class Outcome<Value: Sendable>: @unchecked Sendable {
  private let mutex = RecursiveMutex()
  private var result: Result<Value, any Error> = .failure(CancellationError())

  func set(_ result: Result<Value, any Error>) {
    mutex.withLock { self.result = result }
  }

  func get() throws -> Value {
    try mutex.withLock { result }.get()
  }
}
