import FoundationEssentials
import SallyportSecureStore
import Testing

struct MigrationTests {
  static let people = SQLMigration(
    "people",
    sql: """
      CREATE TABLE people (id INTEGER PRIMARY KEY);
      CREATE TABLE mail (sender REFERENCES people ON DELETE CASCADE);
      INSERT INTO people VALUES (1); INSERT INTO mail VALUES (1)
      """)
  static let subjects = SQLMigration("subjects") { try $0.execute("ALTER TABLE mail ADD subject") }

  let fixture: StoreFixture
  let database: SecureDatabase

  init() throws {
    fixture = try StoreFixture()
    database = try SecureDatabase(store: fixture.store, path: "db")
  }

  @Test func eachIsAppliedOnceAndInOrder() throws {
    #expect(try database.appliedMigrations().isEmpty)
    #expect(try database.migrate([Self.people]) == [Self.people.name])
    #expect(try database.migrate([Self.people, Self.subjects]) == ["subjects"])
    let other = try SecureDatabase(store: fixture.store, path: "db", busyTimeout: .zero)
    #expect(try database.transaction { try other.migrate([Self.people, Self.subjects]) }.isEmpty)
    #expect(try other.appliedMigrations() == ["people", "subjects"])
  }

  @Test func oneThatFailsLeavesNothingAndKeepsTheEarlierOnes() throws {
    let broken = SQLMigration("broken", sql: "DROP TABLE mail; SELEC")
    #expect(message { try database.migrate([Self.people, broken, Self.subjects]) }?.contains("\"broken\"") == true)
    #expect(try database.appliedMigrations() == ["people"] && database.query("SELECT * FROM mail").count == 1)
    #expect(failure { try database.execute("INSERT INTO mail VALUES (2)") } == .constraint)
  }

  @Test func aListThatDoesNotMatchIsRefused() throws {
    try database.migrate([Self.people, Self.subjects])
    let inserted = SQLMigration("inserted", sql: "DROP TABLE mail")
    #expect(failure { try database.migrate([Self.people]) } == .unsupportedFormat)
    #expect(message { try database.migrate([Self.people, inserted]) }?.contains("\"subjects\"") == true)
    #expect(failure { try database.migrate([Self.people, inserted, Self.subjects]) } == .invalidArgument)
    #expect(failure { try database.migrate([Self.people, Self.subjects, Self.people]) } == .invalidArgument)
    let all = [Self.people, Self.subjects, inserted]
    #expect(failure { try database.transaction { try database.migrate(all) } } == .invalidArgument)
    #expect(try database.query("SELECT * FROM mail").count == 1)
  }

  @Test func rebuildingATableKeepsTheRowsThatReferToIt() throws {
    let rebuild = SQLMigration(
      "rebuild",
      sql: """
        CREATE TABLE new (id INTEGER PRIMARY KEY, name); INSERT INTO new SELECT id, '' FROM people;
        DROP TABLE people; ALTER TABLE new RENAME TO people
        """)
    let orphaning = SQLMigration("orphaning", sql: "DELETE FROM people")
    #expect(failure { try database.migrate([Self.people, rebuild, orphaning]) } == .constraint)
    #expect(try database.query("SELECT name FROM mail JOIN people ON sender = id").count == 1)
  }

  @Test func aLockInAMigrationRollsItBackAndLeavesForeignKeysOn() throws {
    let interrupted = SQLMigration("interrupted") { [store = fixture.store] database in
      try database.execute("PRAGMA foreign_keys = ON; DROP TABLE mail")
      store.lock()
      try store.unlock(password: StoreFixture.password)
    }
    #expect(failure { try database.migrate([Self.people, interrupted]) } == .locked)
    #expect(try database.appliedMigrations() == ["people"])
    #expect(failure { try database.execute("INSERT INTO mail VALUES (2)") } == .constraint)
  }

  @Test func processesThatRaceApplyEachOnce() async throws {
    try database.execute("CREATE TABLE log (step)")
    let directory = fixture.directory
    await withDiscardingTaskGroup { group in
      for _ in 0..<2 {
        group.addTask {
          await #expect(processExitsWith: .success) { [directory = directory as String] in
            let steps = (0..<40).map { SQLMigration("\($0)", sql: "INSERT INTO log VALUES (\($0))") }
            let store = try StoreFixture.open(directory)
            try onThreads(2) { _ in try SecureDatabase(store: store, path: "db").migrate(steps) }
          }
        }
      }
    }
    #expect(try database.query("SELECT step FROM log ORDER BY rowid", as: Int.self) == Array(0..<40))
  }
}
