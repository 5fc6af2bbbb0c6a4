import FoundationEssentials
import SallyportClient
import SallyportSecureStore

/// The user's notes: on their server, and in a database in the device's store, where they can be read offline.
struct Notebook: Sendable {
  private struct Subscription: Encodable {
    let token: String
    let host: String
  }

  private static let migrations: [SQLMigration] = [
    SQLMigration("notes", sql: "CREATE TABLE notes (id INTEGER PRIMARY KEY, text TEXT NOT NULL)")
  ]

  private let server: URL
  private let session: Session
  /// The database throws while the device is locked, and works again after the next unlock.
  private let database: SecureDatabase

  init(on device: Device, server: URL, trust: Trust) async throws {
    var configuration = SessionConfiguration()
    configuration.trust = trust
    self.server = server
    session = Session(device: device, configuration: configuration)
    database = try await SecureDatabase.open(store: device.store, path: "notes.db", migrations: Self.migrations)
  }

  func savedNotes() async throws -> [Note] {
    try await database.read { try $0.query("SELECT * FROM notes ORDER BY id", as: Note.self) }
  }

  /// Replaces the saved notes with the server's.
  func fetch() async throws {
    var request = Request(url: server.appending(path: "notes.json"))
    request.cachePolicy = .reloadRevalidatingCacheData
    let (notes, _) = try await session.decoded([Note].self, for: request)
    try await database.write { database in
      try database.execute("DELETE FROM notes")
      for note in notes { try database.execute("INSERT INTO notes VALUES (:id, :text)", encoding: note) }
    }
  }

  /// Gives the server what it needs to push to this device.
  func subscribe(token: String, host: String) async throws {
    let request = try Request(
      url: server.appending(path: "subscription.json"), method: "PUT", json: Subscription(token: token, host: host))
    let (body, response) = try await session.data(for: request)
    guard (200..<300).contains(response.status) else {
      throw ResponseError(.unexpectedStatus, response: response, body: body)
    }
  }
}
