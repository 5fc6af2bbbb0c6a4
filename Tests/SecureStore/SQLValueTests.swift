import FoundationEssentials
import SallyportSecureStore
import Testing

/// Tests of parameters and typed columns, through the public API alone.
struct SQLValueTests {
  enum Folder: String, SQLValueConvertible { case inbox, sent }
  enum Priority: Int, SQLValueConvertible { case low, high }

  let fixture: StoreFixture
  let database: SecureDatabase

  init() throws {
    fixture = try StoreFixture()
    database = try SecureDatabase(store: fixture.store, path: "db")
  }

  private func expect<Value: SQLValueConvertible & Equatable>(_ value: Value, isStoredAs stored: SQLValue) throws {
    let row = try database.query("SELECT ? AS x", [value])[0]
    #expect(row[0] == stored)
    #expect(try row.value("x") == value && row.value(at: 0, as: Value.self) == value)
  }

  private func read<Value: SQLValueConvertible>(_ expression: String, as type: Value.Type) throws -> Value {
    try database.query("SELECT \(expression) AS x")[0].value("x")
  }

  @Test func aDecimalKeepsItsDigitsAndIsReadFromAnyNumber() throws {
    struct Item: Codable, Equatable { let price: Decimal }
    let digits = "1234567890123456789012.345"
    try expect(Decimal(string: digits)!, isStoredAs: .text(digits))
    try database.execute("CREATE TABLE items (price DECIMAL(10, 2))")
    let items = ["12.1", "7"].map { Item(price: Decimal(string: $0)!) }
    for item in items { try database.execute("INSERT INTO items VALUES (:price)", encoding: item) }
    #expect(try database.query("SELECT * FROM items", as: Item.self) == items)
    #expect(try database.query("SELECT * FROM items", as: Decimal.self) == items.map(\.price))
    #expect(failure { try read("'12 apples'", as: Decimal.self) } == .invalidArgument)
  }

  @Test func plainValuesComeBackAsTheyWent() throws {
    let id = "0A1B2C3D-0000-4000-8000-0123456789AB"
    try expect(Int.min, isStoredAs: .integer(.min))
    try expect(UInt8.max, isStoredAs: 255)
    try expect(UInt64(Int64.max), isStoredAs: .integer(.max))
    try expect(0.1, isStoredAs: 0.1)
    try expect(Float(0.5), isStoredAs: 0.5)
    try expect(true, isStoredAs: 1)
    try expect(false, isStoredAs: 0)
    try expect("a\0'; --é", isStoredAs: "a\0'; --é")
    try expect(Data([0, 255]), isStoredAs: .blob(Data([0, 255])))
    try expect(Date(timeIntervalSince1970: 86_400.5), isStoredAs: 86_400.5)
    try expect(#require(UUID(uuidString: id)), isStoredAs: .text(id))
    try expect(#require(URL(string: "https://a.test/b?c")), isStoredAs: "https://a.test/b?c")
    try expect(Folder.sent, isStoredAs: "sent")
    try expect(Priority.high, isStoredAs: 1)
    try expect(Int?.none, isStoredAs: nil)
    try expect(Folder?.some(.inbox), isStoredAs: "inbox")
    try expect(SQLValue.real(2), isStoredAs: 2.0)
  }

  @Test func columnsAreReadFromWhatSQLiteItselfWrites() throws {
    #expect(try read("2.0", as: Int.self) == 2 && read("2", as: Double.self) == 2 && read("7", as: Bool.self))
    #expect(try read("'é'", as: Data.self) == Data("é"))
    #expect(try read("zeroblob(16)", as: UUID.self).uuidString == "00000000-0000-0000-0000-000000000000")
    for date in ["86400", "datetime(86400, 'unixepoch')", "'1970-01-02T01:00:00+01:00'", "'1970-01-02 00:00:00.000'"] {
      #expect(try read(date, as: Date.self).timeIntervalSince1970 == 86_400, "\(date)")
    }
    let row = try database.query("SELECT datetime(?, 'unixepoch')", [Date(timeIntervalSince1970: 86_400)])[0]
    #expect(row[0] == "1970-01-02 00:00:00")
  }

  @Test func aValueThatDoesNotFitIsAnErrorThatNamesTheColumn() throws {
    let cases: [(String, any SQLValueConvertible.Type)] = [
      ("128", Int8.self), ("-1", UInt.self), ("1e19", Int.self), ("9e999", Int.self), ("1.5", Int.self),
      ("NULL", Int.self), ("'secret'", Int?.self), ("1e300", Float.self), ("1", String.self), ("'secret'", Folder.self),
      ("2", Priority.self), ("'secret'", Date.self), ("zeroblob(15)", UUID.self), ("'secret'", Bool.self),
    ]
    for (expression, type) in cases {
      let error = #expect(throws: SecureStoreError.self, "\(expression)") { _ = try read(expression, as: type) }
      #expect(error?.kind == .invalidArgument)
      #expect(error?.description.contains("\"x\"") == true && error?.description.contains("secret") == false)
    }
    let row = try database.query("SELECT 1 AS x")[0]
    #expect(message { try row.value("y", as: Int?.self) } == "the row has no column \"y\"; its columns: x")
    for index in [-1, 1] { #expect(failure { try row.value(at: index, as: Int.self) } == .invalidArgument) }
    #expect(failure { try database.query("SELECT ?", [UInt64.max]) } == .invalidArgument)
  }

  @Test func parametersMayHaveNames() throws {
    let name: String? = nil
    let row = try database.query("SELECT :a, @b, $c, :a", ["c": name, "b": Folder.inbox, "a": 1])[0]
    #expect(row.values == [1, "inbox", nil, 1])
    let named: [String: Int] = ["a": 2]
    #expect(try database.query("SELECT :a", SQLParameters(named))[0][0] == 2)
    let listed: [SQLValue] = [3, "4"]
    #expect(try database.query("SELECT ?, ?", SQLParameters(listed))[0].values == listed)
  }

  @Test func namesThatDoNotMatchAreErrors() throws {
    func problem(_ sql: String, _ parameters: SQLParameters) -> String? {
      message { try database.execute(sql, parameters) }
    }
    #expect(problem("SELECT :a, :b", ["a": 1]) == "the parameter \"b\" has no value; the names given: a")
    #expect(problem("SELECT :a", [:]) == "the parameter \"a\" has no value; the names given: none")
    #expect(problem("SELECT :a", ["a": 1, "b": 2]) == "the statement has no parameter \"b\"")
    #expect(problem("SELECT :a", ["a": 1, "a": 2]) == "the parameter \"a\" has two values")
    #expect(problem("SELECT :a, ?2", ["a": 1, "2": 2]) == "the values have names, but the statement has a ? parameter")
    #expect(failure { try database.execute("SELECT :a; SELECT :a", ["a": 1]) } == .invalidArgument)
  }

  @Test func aRepeatedQueryFollowsTheSchemaAndItsExactText() throws {
    try database.execute("CREATE TABLE t (a); INSERT INTO t VALUES (1)")
    #expect(try database.query("SELECT * FROM t")[0].columns == ["a"])
    try SecureDatabase(store: fixture.store, path: "db").execute("ALTER TABLE t ADD b")
    #expect(try database.query("SELECT * FROM t")[0].columns == ["a", "b"])
    #expect(try database.query("SELECT length('\u{E9}')")[0][0] == 1)
    #expect(try database.query("SELECT length('e\u{301}')")[0][0] == 2)
    for value in [0, 1, 0, 1] {
      try database.execute("PRAGMA foreign_keys = \(value)")
      #expect(try database.query("PRAGMA foreign_keys", as: Int.self) == [value])
    }
  }

  /// These are the calls of the first release, made from async code, where an async overload would take their place.
  @Test func releasedCallsKeepTheirMeaning() async throws {
    let open: (SecureStore, String, Duration) throws -> SecureDatabase = SecureDatabase.init
    let database = try open(fixture.store, "other", .seconds(1))
    let execute = database.execute
    let query = database.query(_:_:)
    let values: [SQLValue] = [1, "two"]
    try database.execute("CREATE TABLE t (a, b)")
    try database.execute("DELETE FROM t", [])
    try database.execute("INSERT INTO t VALUES (?, ?)", values)
    try database.execute("INSERT INTO t VALUES (:a, :b)", [nil, true])
    try database.transaction { _ = try execute("INSERT INTO t VALUES (?, ?)", [.real(1), "\(values.count)"]) }
    try database.execute("INSERT INTO t VALUES (?, ?)", .init(repeating: 0.5, count: 2))
    try database.execute("INSERT INTO t VALUES (?, ?)", [3] + [.null])
    let rows = try query("SELECT * FROM t", [])
    #expect(rows.map(\.values) == [[1, "two"], [nil, 1], [1.0, "2"], [0.5, 0.5], [3, nil]])
    let first = try database.query("SELECT * FROM t WHERE a = ?", [1])[0]
    #expect(first[0].integer == 1 && first["b"]?.text == "two" && first[0].real == nil && first[0].blob == nil)
    database.close()
  }
}
