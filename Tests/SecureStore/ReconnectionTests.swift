import FoundationEssentials
import SallyportSecureStore
import Testing

/// Tests of a database that stays open while its store is locked and unlocked.
struct ReconnectionTests {
  let fixture: StoreFixture
  let database: SecureDatabase
  var store: SecureStore { fixture.store }

  init() throws {
    fixture = try StoreFixture()
    try fixture.store.createDirectory(at: "app", withIntermediateDirectories: false)
    database = try SecureDatabase(store: fixture.store, path: "app/db")
    try database.execute("CREATE TABLE t (x); INSERT INTO t VALUES (1)")
  }

  private func lockAndUnlock() throws {
    store.lock()
    try store.unlock(password: StoreFixture.password)
  }

  private func values() throws -> [Int] { try database.query("SELECT x FROM t ORDER BY rowid", as: Int.self) }

  /// It is on a real disk, where most of a write's time is its commit, so that the lock mostly comes during that.
  @Test(arguments: ["delete", "truncate", "persist"])
  func aWriteThatALockOvertakesEitherThrowsOrCommits(journalMode: String) async throws {
    let fixture = try StoreFixture(in: "/var/tmp")
    let database = try SecureDatabase(store: fixture.store, path: "db")
    try database.execute("PRAGMA journal_mode = \(journalMode); CREATE TABLE t (x)")
    var committed = 0
    for round in 0..<10 {
      let (writes, written) = AsyncStream<Void>.makeStream()
      Task {
        while (try? await database.write { try $0.execute("INSERT INTO t VALUES (1)") }) != nil { written.yield() }
        written.finish()
      }
      for await _ in writes {
        committed += 1
        if fixture.store.isUnlocked { try await Task.sleep(for: .microseconds(300 * round)) }
        fixture.store.lock()
      }
      try fixture.store.unlock(password: StoreFixture.password)
      #expect(try database.query("SELECT count(*) FROM t", as: Int.self) == [committed])
    }
  }

  @Test func itThrowsWhileLockedAndWorksAfterwards() throws {
    for number in 2...3 {
      store.lock()
      #expect(failure { try values() } == .locked && failure { try database.transaction {} } == .locked)
      try store.unlock(password: StoreFixture.password)
      try database.execute("INSERT INTO t VALUES (?)", [number])
    }
    #expect(try values() == [1, 2, 3])
  }

  @Test func aClosedOneStaysClosed() throws {
    store.lock()
    database.close()
    #expect(failure { try values() } == .closed)
    try store.unlock(password: StoreFixture.password)
    #expect(failure { try values() } == .closed)
  }

  @Test func aWipeWhileLockedIsReported() throws {
    try lockAndUnlock()
    store.lock()
    try SecureStore(at: fixture.directory).wipe()
    #expect(failure { try values() } == .wiped)
  }

  @Test func aWipeReachesTheNextStatementOfATransaction() throws {
    let outcome = failure {
      try database.transaction {
        try SecureStore(at: fixture.directory).wipe()
        #expect(failure { try values() } == .wiped)
      }
    }
    #expect(outcome == .wiped)
  }

  @Test func anInterruptedTransactionDoesNotContinue() throws {
    let outcome = failure {
      try database.transaction {
        try database.execute("INSERT INTO t VALUES (2)")
        try lockAndUnlock()
        #expect(failure { try database.execute("INSERT INTO t VALUES (3)") } == .locked)
        #expect(failure { try database.transaction {} } == .locked)
      }
    }
    #expect(try outcome == .locked && values() == [1])
  }

  @Test(arguments: [("ROLLBACK", nil), ("commit;", SecureStoreError.Kind.locked), ("END TRANSACTION", .locked)])
  func oneBegunByAStatementFailsUntilItIsEnded(end: String, outcome: SecureStoreError.Kind?) throws {
    try database.execute("BEGIN; SAVEPOINT s; INSERT INTO t VALUES (2)")
    try lockAndUnlock()
    for sql in ["INSERT INTO t VALUES (3)", "ROLLBACK TO s", "INSERT INTO t VALUES (4)"] {
      #expect(failure { try database.execute(sql) } == .locked)
    }
    #expect(failure { try database.execute(end) } == outcome)
    #expect(try values() == [1])
  }

  @Test func aRollbackWhileLockedEndsItToo() throws {
    try database.execute("BEGIN")
    store.lock()
    #expect(failure { try database.execute("ROLLBACK") } == .locked)
    try store.unlock(password: StoreFixture.password)
    #expect(try values() == [1])
  }

  @Test func settingsComeBack() throws {
    let settings: [String: SQLValue] = [
      "recursive_triggers": 1, "cache_size": -77, "journal_mode": "memory", "query_only": 1, "temp_store": 2,
    ]
    for (name, value) in settings { try database.execute("PRAGMA \(name) = \(value.text ?? "\(value.integer ?? 0)")") }
    try database.execute("PRAGMA case_sensitive_like = ON; PRAGMA secure_delete = FAST")
    // SQLite ignores this one in a transaction.
    try database.readTransaction { _ = try database.execute("PRAGMA foreign_keys = OFF") }
    for _ in 0..<2 {
      try lockAndUnlock()
      for (name, value) in settings { #expect(try database.query("PRAGMA \(name)")[0][0] == value) }
      #expect(try database.query("PRAGMA foreign_keys")[0][0] == 1 && database.query("PRAGMA secure_delete")[0][0] == 2)
      #expect(try database.query("SELECT 'a' LIKE 'A'")[0][0] == 0)
    }
    try database.execute("PRAGMA foreign_keys = OFF")
    try lockAndUnlock()
    #expect(try database.query("PRAGMA foreign_keys")[0][0] == 0)
  }

  @Test func temporaryTablesAreGoneUnlessTheSetupMakesThem() throws {
    let database = try SecureDatabase(store: store, path: "app/db", setup: "CREATE TEMP TABLE kept (x)")
    try database.execute("CREATE TEMP TABLE lost (x); INSERT INTO kept VALUES (1)")
    try lockAndUnlock()
    #expect(try database.query("SELECT * FROM kept").isEmpty)
    #expect(failure { try database.query("SELECT * FROM lost") } == .sql)
  }

  @Test func itFollowsAMove() throws {
    store.lock()
    try fixture.reopened().moveItem(at: "app", to: "moved")
    try store.unlock(password: StoreFixture.password)
    #expect(try values() == [1] && !store.fileExists(at: "app"))
  }

  @Test(arguments: ["app/db", "app", nil])
  func aRemovedOrReplacedFileIsNotMadeAgain(removed: String?) throws {
    try lockAndUnlock()
    try removed.map(store.removeItem) ?? store.write(Data(), toFile: "app/db")
    #expect(failure { try values() } == .notFound)
    #expect(store.fileExists(at: "app/db") == (removed == nil))
  }

  @Test func locksAtAnyMomentSplitNoTransaction() throws {
    try onThreads(3) { number in
      for _ in 0..<100 {
        guard number > 0 else {
          try lockAndUnlock()
          continue
        }
        let outcome = failure {
          try database.transaction {
            _ = try? database.execute("INSERT INTO t VALUES (5)")
            _ = try? database.execute("INSERT INTO t VALUES (-5)")
          }
        }
        #expect(outcome == nil || outcome == .locked)
      }
    }
    #expect(try values().reduce(0, +) == 1)
  }
}
