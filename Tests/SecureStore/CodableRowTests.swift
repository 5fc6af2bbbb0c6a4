import FoundationEssentials
import SallyportSecureStore
import Testing

struct CodableRowTests {
  struct Mail: Codable, Equatable {
    enum Folder: String, Codable { case inbox, sent }
    struct Sender: Codable, Equatable {
      var name: String
      var seen: Date
    }

    var id = UUID()
    var size: UInt64 = 7
    var flags: Int8?
    var subject: String?
    var isRead = true
    var received = Date(timeIntervalSince1970: 60)
    var body = Data([1, 2])
    var folder: Folder? = .sent
    var tags = ["a", "b"]
    var sender: Sender? = Sender(name: "Ann", seen: Date(timeIntervalSince1970: 5))
  }

  static let columns = ["id", "size", "flags", "subject", "isRead", "received", "body", "folder", "tags", "sender"]
  static let insert = "INSERT INTO mail VALUES (\(columns.map { ":\($0)" }.joined(separator: ", ")))"

  let fixture: StoreFixture
  let database: SecureDatabase

  init() throws {
    fixture = try StoreFixture()
    database = try SecureDatabase(store: fixture.store, path: "db")
    try database.execute("CREATE TABLE mail (\(Self.columns.joined(separator: ", ")))")
  }

  @Test func recordsComeBackAsTheyWent() throws {
    let mails = [Mail(), Mail(flags: -1, subject: "Hi", folder: nil, tags: [], sender: nil)]
    for mail in mails { #expect(try database.execute(Self.insert, encoding: mail) == 1) }
    #expect(try database.query("SELECT * FROM mail ORDER BY rowid", as: Mail.self) == mails)
    let stored: [SQLValue] = [
      .text(mails[0].id.uuidString), 7, nil, nil, 1, 60.0, .blob(Data([1, 2])), "sent", #"["a","b"]"#,
      #"{"name":"Ann","seen":5}"#,
    ]
    #expect(try database.query("SELECT * FROM mail ORDER BY rowid")[0].values == stored)
  }

  @Test func aStatementMayUseSomeOfTheProperties() throws {
    let mail = Mail(subject: "Hi")
    #expect(try database.query("SELECT :subject", SQLParameters(encoding: mail))[0][0] == "Hi")
    #expect(message { try database.execute("SELECT :title", encoding: mail) }?.contains("\"title\"") == true)
  }

  @Test func aSingleValueComesFromTheFirstColumn() throws {
    #expect(try database.query("SELECT ? UNION ALL SELECT NULL", [5], as: Int?.self) == [5, nil])
    #expect(try database.query("SELECT 'sent', 1", as: Mail.Folder.self) == [.sent])
    #expect(try database.query("SELECT 60", as: Date.self) == [Date(timeIntervalSince1970: 60)])
    #expect(try database.query("SELECT 1 AS a, 2 AS b")[0].decode(as: [String: Int].self) == ["a": 1, "b": 2])
    #expect(failure { try database.query("SELECT 1", as: [Int].self) } == .invalidArgument)
    #expect(failure { try database.query("SELECT 'trash'", as: Mail.Folder.self) } == .invalidArgument)
  }

  @Test(arguments: [
    ("flags", "128"), ("size", "-1"), ("size", "NULL"), ("id", "'secret'"), ("folder", "'secret'"),
    ("tags", "'[\"secret\", 1]'"), ("sender", "5"),
  ])
  func aColumnThatDoesNotFitIsNamed(column: String, value: String) throws {
    try database.execute(Self.insert, encoding: Mail())
    try database.execute("UPDATE mail SET \(column) = \(value)")
    let problem = try #require(message { try database.query("SELECT * FROM mail", as: Mail.self) })
    #expect(problem.hasPrefix("the column \"\(column)\" holds") && !problem.contains("secret"))
  }

  @Test func aMissingColumnIsNamedUnlessItsPropertyIsOptional() throws {
    struct Pair: Decodable, Equatable {
      let a: Int
      let b: Int?
    }
    #expect(try database.query("SELECT 1 AS a", as: Pair.self) == [Pair(a: 1, b: nil)])
    #expect(message { try database.query("SELECT 1 AS b", as: Pair.self) }?.contains("no column \"a\"") == true)
  }

  @Test func whatCannotBeEncodedIsAnError() throws {
    struct Nesting: Encodable {
      enum CodingKeys: CodingKey { case inner }
      func encode(to encoder: any Encoder) throws {
        var container = encoder.container(keyedBy: CodingKeys.self)
        var inner = container.nestedUnkeyedContainer(forKey: .inner)
        try inner.encode(1)
      }
    }
    #expect(message { try SQLParameters(encoding: Mail(size: .max)) }?.contains("\"size\"") == true)
    #expect(message { try SQLParameters(encoding: ["list": [Double.nan]]) }?.contains("\"list\"") == true)
    #expect(message { try SQLParameters(encoding: Nesting()) }?.contains("\"inner\"") == true)
    #expect(message { try SQLParameters(encoding: ["wide": Int128.max]) }?.contains("\"wide\"") == true)
    #expect(failure { try SQLParameters(encoding: 1) } == .invalidArgument)
    #expect(failure { try SQLParameters(encoding: [1]) } == .invalidArgument)
  }
}
