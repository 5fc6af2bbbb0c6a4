import FoundationEssentials
import SallyportSecureStore
import Synchronization
import Testing

// swift-format-ignore: ReplaceForEachWithForLoop
struct CursorTests {
  static let numbers = "SELECT x FROM t ORDER BY rowid"

  let fixture: StoreFixture
  let database: SecureDatabase

  init() throws {
    fixture = try StoreFixture()
    database = try SecureDatabase(store: fixture.store, path: "db")
    try database.execute("CREATE TABLE t (x); INSERT INTO t VALUES (1), (2), (3)")
  }

  /// Returns a cursor that has read its first row.
  private func startedCursor() throws -> SQLCursor<Int> {
    let cursor = try database.cursor(Self.numbers, as: Int.self)
    #expect(try cursor.next() == 1)
    return cursor
  }

  @Test func rowsComeOnceAndTheEndStays() throws {
    let cursor = try database.cursor("SELECT x FROM t WHERE x > :least", ["least": 1])
    #expect(try [cursor.next(), cursor.next(), cursor.next(), cursor.next()].map { $0?["x"] } == [2, 3, nil, nil])
  }

  @Test func rowsAreMadeOnlyAsTheyAreRead() throws {
    let endless = "WITH RECURSIVE n (i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n) SELECT i FROM n"
    let cursor = try database.cursor(endless, as: Int.self)
    #expect(try (1...1000).allSatisfy { try cursor.next() == $0 })
  }

  @Test func cursorsOfOneQueryAreIndependentAndAllowWrites() throws {
    var pairs: [Int] = []
    try database.execute("CREATE TABLE copy (x)")
    try database.cursor(Self.numbers, as: Int.self).forEach { outer in
      try database.cursor(Self.numbers, as: Int.self).forEach { pairs.append(10 * outer + $0) }
      try database.execute("INSERT INTO copy VALUES (?)", [outer])
    }
    #expect(pairs == [11, 12, 13, 21, 22, 23, 31, 32, 33])
    #expect(try SecureDatabase(store: fixture.reopened(), path: "db").query("SELECT x FROM copy").count == 3)
  }

  @Test func aCursorHoldsUpOtherWritersUntilItIsClosedOrReleased() throws {
    let writer = try SecureDatabase(store: fixture.store, path: "db", busyTimeout: .zero)
    let cursor = try startedCursor()
    #expect(failure { try writer.execute("INSERT INTO t VALUES (4)") } == .busy)
    cursor.close()
    #expect(failure { try cursor.next() } == .closed)
    _ = try startedCursor()
    let abandoned = try startedCursor()
    #expect(throws: CancellationError.self) { try abandoned.forEach { _ in throw CancellationError() } }
    #expect(try writer.execute("INSERT INTO t VALUES (4)") == 1)
    #expect(failure { try abandoned.next() } == .closed)
  }

  @Test func aCursorEndsWithItsTransaction() throws {
    let earlier = try startedCursor()
    let escaped = try database.transaction { try startedCursor() }
    #expect(failure { try escaped.next() } == .closed)
    #expect(try earlier.next() == 2)
  }

  @Test func aCursorNeverContinuesAfterALock() throws {
    let cursor = try startedCursor()
    fixture.store.lock()
    #expect(failure { try cursor.next() } == .locked)
    try fixture.store.unlock(password: StoreFixture.password)
    #expect(try database.execute("DELETE FROM t") == 3)
    #expect(failure { try cursor.next() } == .locked)
  }

  @Test func aCursorSeesAWipeAndAClose() throws {
    let cursor = try startedCursor()
    try SecureStore(at: fixture.directory).wipe()
    #expect(failure { try cursor.next() } == .wiped)
    database.close()
    #expect(failure { try cursor.next() } == .closed)
  }

  @Test func aFailedQueryDoesNotStartAgain() throws {
    let cursor = try database.cursor("SELECT abs(-9223372036854775806 - x) FROM t")
    #expect(try cursor.next()?[0] == .integer(.max))
    for _ in 0..<2 { #expect(failure { try cursor.next() } == .sql) }
  }

  @Test(arguments: ["DELETE FROM t RETURNING x", "BEGIN", "", "SELECT 1; SELECT 2"])
  func onlyOneQueryCanHaveACursor(sql: String) throws {
    #expect(failure { try database.cursor(sql) } == .invalidArgument)
  }

  @Test func threadsShareTheRows() throws {
    let counting = "WITH RECURSIVE n (i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < 2000) SELECT i FROM n"
    let cursor = try database.cursor(counting, as: Int.self)
    let sum = Atomic(0)
    try onThreads(4) { _ in
      while let number = try cursor.next() { sum.add(number, ordering: .relaxed) }
    }
    #expect(sum.load(ordering: .relaxed) == 2000 * 2001 / 2)
  }
}
