import FoundationEssentials
import Glibc
import SallyportCrypto
import SallyportWire
import Testing

@testable import SallyportSecureStore

struct KeyTests {
  let bench: Bench
  var store: SecureStore { bench.store }

  init() throws { bench = try Bench() }

  @Test func nothingOpensBeforeUnlocking() throws {
    try store.write(Data("secret"), toFile: "a")
    let other = try SecureStore(at: bench.directory)
    #expect(failure { try other.unlock(password: "wrong") } == .wrongPassword)
    #expect(!other.isUnlocked && !other.fileExists(at: "a"))
    #expect(failure { try other.contents(ofFile: "a") } == .locked)
    #expect(failure { try other.contentsOfDirectory(at: "/") } == .locked)
    #expect(failure { try SecureDatabase(store: other, path: "db") } == .locked)
    try other.unlock(password: Bench.password)
    #expect(try other.contents(ofFile: "a").text == "secret")
    #expect(failure { try other.unlock(password: "wrong") } == .wrongPassword)
  }

  @Test func lockingSavesHandlesRollsBackTransactionsAndEndsBoth() throws {
    let file = try store.openFile(at: "a", mode: .updating, creating: true)
    let database = try SecureDatabase(store: store, path: "db")
    let keyring = try store.session().keyring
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
    try store.unlock(password: Bench.password)
    #expect(failure { try file.read(upToCount: 1) } == .locked)
    #expect(failure { try database.query("SELECT 1") } == .locked)
    #expect(try store.contents(ofFile: "a").text == "kept")
    #expect(try SecureDatabase(store: store, path: "db").query("SELECT * FROM t").isEmpty)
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
    let before = try bench.hostFiles.map(Data.init(hostFile:))
    #expect(failure { try store.changePassword(from: "wrong", to: "new") } == .wrongPassword)
    #expect(failure { try store.changePassword(from: Bench.password, to: "") } == .invalidArgument)
    try store.changePassword(from: Bench.password, to: "caf\u{E9}")
    #expect(try bench.hostFiles.map(Data.init(hostFile:)) == before)
    #expect(failure { try bench.reopened() } == .wrongPassword)
    let other = try SecureStore(at: bench.directory)
    try other.unlock(password: "cafe\u{301}")
    #expect(try other.contents(ofFile: "a").text == "secret")
  }

  @Test func aWipeNeedsNoPasswordAndReachesEveryone() throws {
    let file = try store.openFile(at: "a", mode: .updating, creating: true)
    let database = try SecureDatabase(store: store, path: "db")
    let key = try #require(try HostFile.existing("\(bench.directory)/key"))
    try Data("not ours").overwrite("\(bench.directory)/stranger")
    try SecureStore(at: bench.directory).wipe()
    #expect(try key.firstBytes(200) == KeyRecord.tombstone)
    #expect(try FileManager.default.contentsOfDirectory(atPath: bench.directory) == ["stranger"])
    #expect(failure { try file.write(Data("x")) } == .wiped)
    #expect(failure { try database.query("SELECT 1") } == .wiped)
    #expect(failure { try store.unlock(password: Bench.password) } == .wiped)
    #expect(!store.isUnlocked && !SecureStore.exists(at: bench.directory))
  }

  @Test func aWipedInstanceLeavesItsSuccessorAlone() throws {
    try SecureStore(at: bench.directory).wipe()
    let successor = try SecureStore.create(at: bench.directory, password: "new", cost: Bench.cost)
    try store.wipe()
    #expect(failure { try store.write(Data(), toFile: "a") } == .wiped)
    #expect(try successor.contentsOfDirectory(at: "/").isEmpty)
  }

  @Test func creatingNeverOverwrites() throws {
    func create(_ directory: String) -> SecureStoreError.Kind? {
      failure { try SecureStore.create(at: directory, password: "new", cost: Bench.cost) }
    }
    #expect(create(bench.directory) == .alreadyExists)
    #expect(create(bench.root) == .alreadyExists)
    #expect(failure { try SecureStore(at: bench.root) } == .notFound)
    try Data().overwrite("\(bench.directory)/key")
    #expect(create(bench.directory) == .alreadyExists)
    #expect(failure { try bench.reopened() } == .damaged)
  }

  @Test(arguments: ["", "somebody's own"])
  func aFolderThatOnlyLooksLikeAStoreIsLeftAlone(key: String) throws {
    mkdir("\(bench.root)/files", 0o700)
    for (name, text) in [("key", key), ("files/letter", "Dear")] { try Data(text).overwrite("\(bench.root)/\(name)") }
    #expect(failure { try SecureStore(at: bench.root).wipe() } == .notFound)
    #expect(failure { try SecureStore.create(at: bench.root, password: "new", cost: Bench.cost) } == .alreadyExists)
    #expect(try ["key", "files/letter"].map { try Data(hostFile: "\(bench.root)/\($0)").text } == [key, "Dear"])
  }

  @Test func everyByteOfTheKeyFileIsChecked() throws {
    let sound = try Array(Data(hostFile: "\(bench.directory)/key"))
    for index in sound.indices {
      var bytes = sound
      bytes[index] ^= 2
      #expect(failure { try KeyRecord(parsing: bytes.span) } == (index == 12 ? .unsupportedFormat : .damaged))
      #expect(failure { try KeyRecord(parsing: sound.span.extracting(first: index)) } == .damaged)
    }
  }

  @Test(arguments: [
    [255, 8, 1], [19, 8, 1], [16, 255, 1], [16, 8, 255], [0, 8, 1], [16, 0, 1], [16, 8, 0], [16, 1, 1],
  ])
  func hostileCostsAreRefusedUnread(cost: [UInt8]) throws {
    var bytes = try Array(Data(hostFile: "\(bench.directory)/key").prefix(96))
    bytes.replaceSubrange(13..<16, with: cost)
    let checksum = Digest(of: bytes.span)
    try Data(bytes + checksum.bytes).overwrite("\(bench.directory)/key")
    #expect(failure { try bench.reopened() } == .damaged)
  }
}
