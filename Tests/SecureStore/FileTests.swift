import FoundationEssentials
import Glibc
import Testing

@testable import SallyportSecureStore

struct FileTests {
  let fixture: StoreFixture
  var store: SecureStore { fixture.store }

  init() throws { fixture = try StoreFixture() }

  @Test(arguments: [
    "a b", "\u{301}x", "'; DROP TABLE entries; --", "line\nbreak", "%", String(repeating: "長", count: 1365),
  ])
  func aNameIsAnyText(name: String) throws {
    try store.createDirectory(at: name, withIntermediateDirectories: false)
    try store.write(Data(name), toFile: "/\(name)//./\(name)")
    #expect(try store.contentsOfDirectory(at: name) == [name])
    #expect(try store.contents(ofFile: "\(name)/\(name)").text == name)
  }

  @Test func equalNamesAreOneFileAndKeepTheirSpelling() throws {
    try store.write(Data("1"), toFile: "cafe\u{301}")
    try store.write(Data("2"), toFile: "caf\u{E9}")
    #expect(try store.contentsOfDirectory(at: "").map { Array($0.utf8) } == [Array("cafe\u{301}".utf8)])
    #expect(try store.contents(ofFile: "cafe\u{301}").text == "2")
  }

  @Test func eachMistakeHasItsError() throws {
    try store.createDirectory(at: "d/e", withIntermediateDirectories: true)
    try store.write(Data("x"), toFile: "f")
    #expect(failure { try store.contents(ofFile: "g") } == .notFound)
    #expect(failure { try store.openFile(at: "g/h", mode: .writing, creating: true) } == .notFound)
    #expect(failure { try store.contents(ofFile: "d") } == .isDirectory)
    #expect(failure { try store.write(Data(), toFile: "/") } == .isDirectory)
    #expect(failure { try store.write(Data(), toFile: "f/g") } == .notDirectory)
    #expect(failure { try store.moveItem(at: "f", to: "d") } == .alreadyExists)
    #expect(failure { try store.moveItem(at: "d", to: "d/e/x") } == .invalidArgument)
    #expect(failure { try store.copyItem(at: "/", to: "x") } == .invalidArgument)
    #expect(failure { try store.removeItem(at: "/") } == .invalidArgument)
    #expect(failure { try store.contents(ofFile: "d/../f") } == .invalidArgument)
    #expect(failure { try store.contents(ofFile: "f\0") } == .invalidArgument)
    #expect(failure { try store.write(Data(), toFile: String(repeating: "n", count: 4097)) } == .tooLarge)
    #expect(failure { try store.openFile(at: "f").write(Data("y")) } == .invalidArgument)
    #expect(failure { try store.openFile(at: "f", mode: .writing).readToEnd() } == .invalidArgument)
    #expect(failure { try store.openFile(at: "f").seek(toOffset: -1) } == .invalidArgument)
    #expect(failure { try store.openFile(at: "f").read(upToCount: -1) } == .invalidArgument)
    #expect(try store.contentsOfDirectory(at: "/") == ["d", "f"])
  }

  @Test func aDescriptorWorksOnlyInItsStore() throws {
    let file = try store.openFile(at: "a", mode: .updating, creating: true)
    try store.fileHandle(forDescriptor: file.fileDescriptor).write(Data("abc"))
    #expect(file.offset == 3)
    #expect(fcntl(file.fileDescriptor, F_GETFD) == -1)
    #expect(failure { try fixture.reopened().fileHandle(forDescriptor: file.fileDescriptor) } == .closed)
    try file.close()
    #expect(failure { try store.fileHandle(forDescriptor: file.fileDescriptor) } == .closed)
    #expect(failure { try file.readToEnd() } == .closed)
  }

  @Test func aHugeGapTakesNoRoomAndNoTime() throws {
    let file = try store.openFile(at: "a", mode: .updating, creating: true)
    let end = 1 << 40
    try file.write(Data("first"))
    try file.seek(toOffset: end - 4)
    try file.write(Data("last"))
    #expect(failure { try file.write(Data("!")) } == .tooLarge)
    try file.seek(toOffset: .max)
    #expect(failure { try file.write(Data("!")) } == .tooLarge)
    #expect(try file.read(upToCount: .max).isEmpty)
    try store.copyItem(at: "a", to: "b")
    try file.close()
    #expect(failure { try store.contents(ofFile: "b") } == .tooLarge)
    let copy = try fixture.reopened().openFile(at: "b")
    #expect(try copy.read(upToCount: 6).text == "first\0")
    try copy.seek(toOffset: end - 5)
    #expect(try copy.readToEnd().text == "\0last")
    #expect(try fixture.hostFiles.allSatisfy { try #require(HostFile.existing($0)?.status).st_blocks < 2000 })
  }

  @Test func handlesFollowAMoveAndOutliveAReplacement() throws {
    try store.write(Data("old"), toFile: "a")
    let file = try store.openFile(at: "a", mode: .updating)
    try store.moveItem(at: "a", to: "b")
    try file.write(Data("O"))
    try file.synchronize()
    #expect(try fixture.reopened().contents(ofFile: "b").text == "Old")
    try store.write(Data("new"), toFile: "b")
    #expect(try file.readToEnd().text == "ld")
    #expect(try fixture.contentFiles.count == 1)
  }

  @Test func aMoveReplacesOnlyAnotherFileAndOnlyIfAsked() throws {
    try store.write(Data("new"), toFile: "a")
    try store.write(Data("old"), toFile: "b")
    try store.createDirectory(at: "d", withIntermediateDirectories: false)
    #expect(failure { try store.moveItem(at: "a", to: "b") } == .alreadyExists)
    #expect(failure { try store.moveItem(at: "a", to: "d", replacing: true) } == .isDirectory)
    #expect(failure { try store.moveItem(at: "d", to: "b", replacing: true) } == .alreadyExists)
    #expect(failure { try store.moveItem(at: "a", to: "a", replacing: true) } != nil)
    try store.moveItem(at: "a", to: "b", replacing: true)
    #expect(try fixture.reopened().contents(ofFile: "b").text == "new")
    #expect(try fixture.contentFiles.count == 1)
  }

  @Test func aReplacementThatThrowsLeavesNoTrace() throws {
    try store.write(Data("old"), toFile: "a")
    #expect(throws: CancellationError.self) {
      try store.replaceFile(at: "a") { file in
        try file.write(Data(noise: 100_000))
        try file.synchronize()
        throw CancellationError()
      }
    }
    #expect(try store.contents(ofFile: "a").text == "old" && fixture.contentFiles.count == 1)
  }

  @Test func removingAndTruncatingGiveTheRoomBack() throws {
    try store.createDirectory(at: "d/e", withIntermediateDirectories: true)
    for path in ["a", "d/a", "d/e/a"] { try store.write(Data(noise: 100_000), toFile: path) }
    try store.removeItem(at: "d")
    try store.openFile(at: "a", mode: .writing).truncate(atOffset: 0)
    #expect(try fixture.contentFiles.map { try Data(hostFile: $0).count } == [4096])
    #expect(try store.unlockedStore().catalog.connection.run("SELECT id FROM entries").rows.count == 2)
  }

  @Test func datesFollowChanges() throws {
    let start = Date() - 0.001
    try store.write(Data("x"), toFile: "a")
    let file = try store.attributesOfItem(at: "a")
    let folder = try store.attributesOfItem(at: "/")
    #expect([file, folder].allSatisfy { (start...Date()).contains($0.modificationDate) })
    try store.openFile(at: "a", mode: .appending).write(Data("y"))
    #expect(try fixture.reopened().attributesOfItem(at: "a").modificationDate > file.modificationDate)
    #expect(try store.attributesOfItem(at: "/") == folder)
  }
}
