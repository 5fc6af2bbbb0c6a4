import FoundationEssentials
import Glibc
import SallyportCrypto
import SallyportWire
import Testing

@testable import SallyportSecureStore

struct KeyTests {
  let fixture: StoreFixture
  var store: SecureStore { fixture.store }

  init() throws { fixture = try StoreFixture() }

  @Test func nothingOpensBeforeUnlocking() throws {
    try store.write(Data("secret"), toFile: "a")
    let other = try SecureStore(at: fixture.directory)
    #expect(failure { try other.unlock(password: "wrong") } == .wrongPassword)
    #expect(!other.isUnlocked && !other.fileExists(at: "a"))
    #expect(failure { try other.contents(ofFile: "a") } == .locked)
    #expect(failure { try other.contentsOfDirectory(at: "/") } == .locked)
    #expect(failure { try SecureDatabase(store: other, path: "db") } == .locked)
    try other.unlock(password: StoreFixture.password)
    #expect(try other.contents(ofFile: "a").text == "secret")
    #expect(failure { try other.unlock(password: "wrong") } == .wrongPassword)
  }

  @Test func lockingSavesAndEndsHandlesAndRollsBackTransactions() throws {
    let file = try store.openFile(at: "a", mode: .updating, creating: true)
    let database = try SecureDatabase(store: store, path: "db")
    let keyring = try store.unlockedStore().keyring
    try database.execute("CREATE TABLE t (x)")
    try file.write(Data("kept"))
    let outcome = failure {
      try database.transaction {
        try database.execute("INSERT INTO t VALUES (1)")
        try onThreads(1) { _ in store.lock() }
      }
    }
    #expect(outcome == .locked && !store.isUnlocked)
    #expect(failure { try keyring.catalogID() } == .locked)
    try store.unlock(password: StoreFixture.password)
    #expect(failure { try file.read(upToCount: 1) } == .locked)
    #expect(try store.contents(ofFile: "a").text == "kept")
    #expect(try database.query("SELECT * FROM t").isEmpty)
  }

  @Test func lockingInterruptsAnEndlessQuery() throws {
    let database = try SecureDatabase(store: store, path: "db")
    let endless = "WITH RECURSIVE n (i) AS (SELECT 1 UNION ALL SELECT i FROM n) SELECT count(*) FROM n"
    try onThreads(2) { number in
      guard number == 0 else { return #expect(failure { try database.query(endless) } == .locked) }
      usleep(50_000)
      store.lock()
    }
  }

  @Test func aPasswordChangeRewritesNoFile() throws {
    try store.write(Data("secret"), toFile: "a")
    let before = try fixture.hostFiles.map(Data.init(hostFile:))
    #expect(failure { try store.changePassword(from: "wrong", to: "new") } == .wrongPassword)
    #expect(failure { try store.changePassword(from: StoreFixture.password, to: "") } == .invalidArgument)
    try store.changePassword(from: StoreFixture.password, to: "caf\u{E9}")
    #expect(try fixture.hostFiles.map(Data.init(hostFile:)) == before)
    #expect(failure { try fixture.reopened() } == .wrongPassword)
    let other = try SecureStore(at: fixture.directory)
    try other.unlock(password: "cafe\u{301}")
    #expect(try other.contents(ofFile: "a").text == "secret")
  }

  @Test func aWipeNeedsNoPasswordAndReachesEveryone() throws {
    let file = try store.openFile(at: "a", mode: .updating, creating: true)
    let database = try SecureDatabase(store: store, path: "db")
    let key = try #require(try HostFile.existing("\(fixture.directory)/key"))
    try Data("not ours").overwrite("\(fixture.directory)/stranger")
    try SecureStore(at: fixture.directory).wipe()
    #expect(try key.firstBytes(200) == KeyRecord.tombstone)
    #expect(try FileManager.default.contentsOfDirectory(atPath: fixture.directory) == ["stranger"])
    #expect(failure { try file.write(Data("x")) } == .wiped)
    #expect(failure { try database.query("SELECT 1") } == .wiped)
    #expect(failure { try store.unlock(password: StoreFixture.password) } == .wiped)
    #expect(!store.isUnlocked && !SecureStore.exists(at: fixture.directory))
  }

  @Test func aWipedInstanceLeavesItsSuccessorAlone() throws {
    try SecureStore(at: fixture.directory).wipe()
    let successor = try SecureStore.create(at: fixture.directory, password: "new", cost: StoreFixture.cost)
    try store.wipe()
    #expect(failure { try store.write(Data(), toFile: "a") } == .wiped)
    #expect(try successor.contentsOfDirectory(at: "/").isEmpty)
  }

  @Test func creatingNeverOverwrites() throws {
    func create(_ directory: String) -> SecureStoreError.Kind? {
      failure { try SecureStore.create(at: directory, password: "new", cost: StoreFixture.cost) }
    }
    #expect(create(fixture.directory) == .alreadyExists)
    #expect(create(fixture.root) == .alreadyExists)
    #expect(failure { try SecureStore(at: fixture.root) } == .notFound)
    try Data().overwrite("\(fixture.directory)/key")
    #expect(create(fixture.directory) == .alreadyExists)
    #expect(failure { try fixture.reopened() } == .damaged)
  }

  @Test(arguments: ["", "somebody's own"])
  func aFolderThatOnlyLooksLikeAStoreIsLeftAlone(key: String) throws {
    mkdir("\(fixture.root)/files", 0o700)
    for (name, text) in [("key", key), ("files/letter", "Dear")] { try Data(text).overwrite("\(fixture.root)/\(name)") }
    #expect(failure { try SecureStore(at: fixture.root).wipe() } == .notFound)
    #expect(
      failure { try SecureStore.create(at: fixture.root, password: "new", cost: StoreFixture.cost) } == .alreadyExists)
    #expect(try ["key", "files/letter"].map { try Data(hostFile: "\(fixture.root)/\($0)").text } == [key, "Dear"])
  }

  @Test func everyByteOfTheKeyFileIsChecked() throws {
    let intact = try Array(Data(hostFile: "\(fixture.directory)/key"))
    for index in intact.indices {
      var bytes = intact
      bytes[index] ^= 2
      #expect(failure { try KeyRecord(parsing: bytes.span) } == (index == 12 ? .unsupportedFormat : .damaged))
      #expect(failure { try KeyRecord(parsing: intact.span.extracting(first: index)) } == .damaged)
    }
  }

  @Test(arguments: [
    [255, 8, 1], [19, 8, 1], [16, 255, 1], [16, 8, 255], [0, 8, 1], [16, 0, 1], [16, 8, 0], [16, 1, 1],
  ])
  func hostileCostsAreRefusedUnread(cost: [UInt8]) throws {
    var bytes = try Array(Data(hostFile: "\(fixture.directory)/key").prefix(96))
    bytes.replaceSubrange(13..<16, with: cost)
    let checksum = Digest(of: bytes.span)
    try Data(bytes + checksum.bytes).overwrite("\(fixture.directory)/key")
    #expect(failure { try fixture.reopened() } == .damaged)
  }
}
