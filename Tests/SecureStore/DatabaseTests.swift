import FoundationEssentials
import Testing

@testable import SallyportSecureStore

struct DatabaseTests {
  /// A script that inserts more than SQLite's cache holds, so that it spills.
  static let manyRows: String = """
    PRAGMA cache_size = 10;
    WITH RECURSIVE n (i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < 3000)
    INSERT INTO t SELECT 'confidential ' || hex(randomblob(300)) FROM n
    """

  let fixture: StoreFixture
  let database: SecureDatabase

  init() throws {
    fixture = try StoreFixture()
    database = try SecureDatabase(store: fixture.store, path: "db")
    try database.execute("CREATE TABLE t (x UNIQUE)")
  }

  private func values(in path: String = "db") throws -> [SQLValue] {
    try SecureDatabase(store: fixture.reopened(), path: path).query("SELECT x FROM t ORDER BY rowid").map { $0[0] }
  }

  @Test func valuesComeBackAsTheyWent() throws {
    let sent: [SQLValue] = [nil, .integer(.min), 0.5, "", "a\0b'); --é", .blob(Data()), .blob(Data(noise: 100_000))]
    for value in sent { #expect(try database.execute("INSERT INTO t VALUES (?)", [value]) == 1) }
    #expect(try values() == sent)
    let row = try database.query("SELECT 1 AS one, ? AS two; -- a comment", ["2"])[0]
    #expect(row.columns == ["one", "two"] && row["two"]?.text == "2" && row["three"] == nil)
  }

  @Test func mistakesChangeNothing() throws {
    try database.execute("INSERT INTO t VALUES (1)")
    #expect(failure { try database.execute("INSERT INTO t VALUES (2), (1)") } == .constraint)
    #expect(failure { try database.execute("INSERT INTO t VALUES (?)") } == .invalidArgument)
    #expect(failure { try database.execute("INSERT INTO t VALUES (?); DROP TABLE t", [3]) } == .invalidArgument)
    #expect(failure { try database.execute("DELETE FROM t\0 WHERE 0") } == .invalidArgument)
    #expect(failure { try database.execute("SELEC") } == .sql)
    #expect(try values() == [1])
    database.close()
    #expect(failure { try database.query("SELECT 1") } == .closed)
  }

  @Test func aThrowRollsBackItsOwnTransaction() throws {
    try database.transaction {
      try database.execute("INSERT INTO t VALUES (1)")
      #expect(throws: CancellationError.self) {
        try database.transaction {
          try database.execute(Self.manyRows)
          throw CancellationError()
        }
      }
    }
    let outcome = failure {
      try database.transaction {
        try database.execute(Self.manyRows)
        _ = try? database.execute("INSERT OR ROLLBACK INTO t VALUES (1)")
        try database.execute("INSERT INTO t VALUES (2)")
      }
    }
    #expect(try outcome == .sql && values() == [1])
  }

  @Test func noTextReachesAnyFile() throws {
    try database.execute(Self.manyRows)
    try database.transaction {
      try database.execute("CREATE TEMP TABLE copy AS SELECT * FROM t; UPDATE t SET x = x || '!'")
      // The journal and the temporary table have no names.
      let open = try FileManager.default.contentsOfDirectory(atPath: "/proc/self/fd").map { "/proc/self/fd/\($0)" }
      let nameless = open.filter {
        let target = (try? FileManager.default.destinationOfSymbolicLink(atPath: $0)) ?? ""
        return target.hasPrefix(fixture.root) && target.hasSuffix("(deleted)")
      }
      #expect(nameless.count >= 2)
      for path in try nameless + fixture.hostFiles { #expect(try !Data(hostFile: path).containsText("confidential")) }
    }
    #expect(try fixture.store.contents(ofFile: "db").containsText("confidential"))
  }

  @Test func vacuumShrinksAndACopyIsWhole() throws {
    try database.execute("\(Self.manyRows); DELETE FROM t; INSERT INTO t VALUES (1); PRAGMA synchronous = OFF; VACUUM")
    #expect(try fixture.store.attributesOfItem(at: "db").size < 20_000)
    try database.transaction {
      try database.execute(Self.manyRows)
      try fixture.store.copyItem(at: "db", to: "copy")
    }
    #expect(try values(in: "copy") == [1] && values().count == 3001)
  }

  @Test(arguments: [
    "ATTACH 'file:DIR/plain?vfs=unix' AS other", "ATTACH 'DIR/' || 'plain' AS other",
    "VACUUM INTO 'file:DIR/plain?vfs=unix'",
    "PRAGMA journal_mode = WAL", "PRAGMA main.JOURNAL_MODE = off", "PRAGMA locking_mode = EXCLUSIVE",
  ])
  func nothingLeadsOutOfTheStore(sql: String) throws {
    let error = #expect(throws: SecureStoreError.self) {
      try database.execute(sql.replacing("DIR", with: fixture.root))
    }
    #expect(error?.description.contains("a secure database") == true)
    #expect(try FileManager.default.contentsOfDirectory(atPath: fixture.root) == ["store"])
  }

  @Test func aSecondWriterTimesOutAndAReaderCarriesOn() throws {
    let competitor = try SecureDatabase(store: fixture.store, path: "db", busyTimeout: .milliseconds(20))
    try database.transaction {
      try database.execute("INSERT INTO t VALUES (1)")
      #expect(failure { try competitor.execute("INSERT INTO t VALUES (2)") } == .busy)
      #expect(try competitor.query("SELECT * FROM t").isEmpty)
    }
    #expect(try competitor.query("SELECT * FROM t").count == 1)
  }

  @Test func threadsShareAConnection() throws {
    try onThreads(4) { _ in
      for _ in 0..<25 {
        try database.transaction {
          _ = try database.execute("INSERT INTO t VALUES (?)", database.query("SELECT count(*) FROM t")[0].values)
        }
      }
    }
    #expect(try values() == (0..<100).map(SQLValue.integer))
  }

  @Test func aDatabaseThatCameInWALModeSaysSo() throws {
    var bytes = try fixture.store.contents(ofFile: "db")
    bytes.replaceSubrange(18..<20, with: [2, 2])
    try fixture.store.write(bytes, toFile: "imported")
    #expect(failure { try values(in: "imported") } == .unsupportedFormat)
  }

  @Test func aRemovedOrDamagedDatabaseSaysSo() throws {
    try fixture.store.write(Data(noise: 5000), toFile: "noise")
    #expect(failure { try SecureDatabase(store: fixture.store, path: "noise").query("SELECT * FROM t") } == .damaged)
    try fixture.store.removeItem(at: "db")
    #expect(failure { try database.execute("INSERT INTO t VALUES (1)") } == .notFound)
  }
}
