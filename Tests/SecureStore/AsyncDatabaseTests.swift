import Dispatch
import FoundationEssentials
import SallyportSecureStore
import Testing

struct AsyncDatabaseTests {
  static let schema = SQLMigration("schema", sql: "CREATE TABLE t (x)")

  let fixture: StoreFixture
  let database: SecureDatabase

  init() async throws {
    fixture = try StoreFixture()
    database = try await SecureDatabase.open(store: fixture.store, path: "db", migrations: [Self.schema])
  }

  private func values() async throws -> [Int] {
    try await database.read { try $0.query("SELECT x FROM t ORDER BY rowid", as: Int.self) }
  }

  /// Starts a write, and returns once its transaction has begun.
  private func startWrite(_ body: @escaping @Sendable (SecureDatabase) throws -> Void) async -> Task<Void, any Error> {
    let (started, signal) = AsyncStream.makeStream(of: Void.self)
    let task = Task {
      try await database.write { database in
        signal.finish()
        try body(database)
      }
    }
    for await _ in started {}
    return task
  }

  /// If the waiting calls held Swift's threads, none would be left to signal the first.
  @Test func waitingWritesHoldNoThreadAndTakeTurns() async throws {
    let gate = DispatchSemaphore(value: 0)
    let first = await startWrite { _ in gate.wait() }
    try await withThrowingDiscardingTaskGroup { group in
      for _ in 0..<200 {
        group.addTask {
          _ = try await database.write {
            try $0.execute("INSERT INTO t VALUES (?)", $0.query("SELECT count(*) FROM t")[0].values)
          }
        }
      }
      group.addTask { _ = gate.signal() }
    }
    try await first.value
    #expect(try await values() == Array(0..<200))
  }

  @Test func aWriteThatThrowsIsRolledBack() async throws {
    await #expect(throws: SecureStoreError.self) {
      try await database.write { try $0.execute("INSERT INTO t VALUES (1); SELEC") }
    }
    #expect(try await values().isEmpty)
  }

  @Test func aReadCannotWrite() async throws {
    let error = await #expect(throws: SecureStoreError.self) {
      try await database.read { database in
        try database.transaction { try database.execute("INSERT INTO t VALUES (1)") }
      }
    }
    #expect(error?.kind == .invalidArgument)
    #expect(try database.execute("INSERT INTO t VALUES (2)") == 1)
  }

  @Test func aReadSeesOneVersion() throws {
    let writer = try SecureDatabase(store: fixture.store, path: "db", busyTimeout: .zero)
    try database.readTransaction {
      let rows = try database.query("SELECT * FROM t")
      #expect(rows.isEmpty)
      #expect(failure { try writer.execute("INSERT INTO t VALUES (1)") } == .busy)
    }
    try writer.execute("INSERT INTO t VALUES (1)")
    #expect(try database.readTransaction { try database.query("SELECT * FROM t").count } == 1)
  }

  @Test func cancellingInterruptsAnEndlessQueryAndRollsBack() async throws {
    let task = await startWrite { database in
      try database.execute("INSERT INTO t VALUES (1)")
      try database.execute("WITH RECURSIVE n (i) AS (SELECT 1 UNION ALL SELECT i FROM n) SELECT count(*) FROM n")
    }
    task.cancel()
    await #expect(throws: CancellationError.self) { try await task.value }
    try await database.write { try $0.execute("INSERT INTO t VALUES (2)") }
    #expect(try await values() == [2])
  }

  @Test func cancellingEndsAWaitForAnotherConnection() async throws {
    let patient = try await SecureDatabase.open(store: fixture.store, path: "db", busyTimeout: .seconds(86_400))
    try database.execute("BEGIN EXCLUSIVE")
    let (started, signal) = AsyncStream.makeStream(of: Void.self)
    let task = Task {
      try await patient.read { database in
        signal.finish()
        return try database.query("SELECT * FROM t")
      }
    }
    for await _ in started {}
    task.cancel()
    await #expect(throws: CancellationError.self) { try await task.value }
  }
}
