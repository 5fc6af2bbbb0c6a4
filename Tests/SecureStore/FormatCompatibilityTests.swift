import FoundationEssentials
import Testing

@testable import SallyportSecureStore

/// `Fixtures/format-1` was written by the first version of that format, and is never made again.
struct FormatCompatibilityTests {
  @Test func formatOneOpensWholeAndTakesChanges() throws {
    let fixture = try StoreFixture()
    let saved = URL(filePath: #filePath).deletingLastPathComponent().appending(path: "Fixtures/format-1").path
    try FileManager.default.copyItem(atPath: saved, toPath: "\(fixture.root)/copy")
    let store = try StoreFixture.open("\(fixture.root)/copy")

    #expect(try store.contentsOfDirectory(at: "/") == ["empty", "gaps", "mail.db", "notes", "rewritten"])
    #expect(try store.contentsOfDirectory(at: "notes") == ["café.txt", "nothing"])
    #expect(try store.contentsOfDirectory(at: "notes/nothing").isEmpty)
    #expect(try store.contents(ofFile: "notes/café.txt").text == "Meet at noon.\n")
    #expect(try store.contents(ofFile: "empty").isEmpty)
    #expect(try store.contents(ofFile: "gaps") == Data("start") + Data(count: (2 << 20) - 5))
    #expect(
      try store.contents(ofFile: "rewritten") == Data("HEAD")
        + Data(String(repeating: "0123456789", count: 4000).dropFirst(4).utf8))
    let database = try SecureDatabase(store: store, path: "mail.db")
    #expect(try database.query("SELECT * FROM mail").map(\.values) == [[1, "Hello"], [2, "Again"]])

    try store.moveItem(at: "mail.db", to: "notes/mail.db")
    #expect(try database.execute("DELETE FROM mail") == 2)
  }
}
