import CSQLite
import FoundationEssentials
import Testing

@testable import SallyportSecureStore

struct SharingTests {
  let fixture: StoreFixture

  init() throws { fixture = try StoreFixture() }

  /// Adds 25 to a counter in each of three ways.
  static func count(in store: SecureStore) throws {
    let database = try SecureDatabase(store: store, path: "db")
    try database.execute("CREATE TABLE IF NOT EXISTS counts (n INTEGER UNIQUE)")
    for _ in 0..<25 {
      try store.withLock(named: "counter") {
        let old = try store.withLock(named: "counter") { try store.contents(ofFile: "counter") }
        try store.write(old + [1], toFile: "counter")
      }
      let log = try store.openFile(at: "log", mode: .appending, creating: true)
      try log.write(Data("line\n"))
      try log.close()
      try database.transaction {
        let count = try database.query("SELECT count(*) FROM counts")[0][0]
        try database.execute("INSERT INTO counts VALUES (?)", [count])
      }
    }
  }

  @Test func processesAndThreadsLoseNoUpdate() async throws {
    try fixture.store.write(Data(), toFile: "counter")
    let directory = fixture.directory
    await withDiscardingTaskGroup { group in
      for _ in 0..<3 {
        group.addTask {
          await #expect(processExitsWith: .success) { [directory = directory as String] in
            let store = try StoreFixture.open(directory)
            try onThreads(2) { _ in try SharingTests.count(in: store) }
          }
        }
      }
    }
    #expect(try fixture.store.contents(ofFile: "counter").count == 150)
    #expect(try fixture.store.contents(ofFile: "log").text == String(repeating: "line\n", count: 150))
    #expect(try SecureDatabase(store: fixture.store, path: "db").query("SELECT max(n) FROM counts")[0][0] == 149)
  }

  @Test(arguments: [true, false])
  func aReaderSeesWholeVersions(inPlace: Bool) throws {
    let size = 40 * BlockPosition.chunkSize
    try fixture.store.write(Data(count: size), toFile: "a")
    try onThreads(2) { number in
      let store = try fixture.reopened()
      for version in 1...UInt8(150) {
        if number == 0 {
          let data = Data(repeating: version, count: size)
          try inPlace ? store.openFile(at: "a", mode: .writing).write(data) : store.write(data, toFile: "a")
        } else {
          let data = try store.contents(ofFile: "a")
          #expect(data == Data(repeating: data[0], count: size))
        }
      }
    }
  }

  @Test func aWipeOutlastsEveryLease() throws {
    let lease = WipeLease()
    for _ in 0..<100 {
      #expect(try lease.check { false } == false)
      WipeLease.waitForAll()
      #expect(try lease.check { true } == true)
    }
  }

  @Test func aWriterThatWaitsKeepsNewReadersOut() throws {
    try fixture.store.write(Data(), toFile: "a")
    let path = try fixture.hostPath(of: "a")
    var locks = try (0..<3).map { _ in SQLLock(try #require(try HostFile.existing(path))) }
    let steps = [(0, SQLITE_LOCK_SHARED), (1, SQLITE_LOCK_SHARED), (1, SQLITE_LOCK_EXCLUSIVE), (2, SQLITE_LOCK_SHARED)]
    #expect(try steps.map { try locks[$0].raise(to: $1) } == [true, true, false, false])
  }

  @Test func aSecondWriterWaitsForTheFirst() throws {
    let first = try fixture.store.openFile(at: "a", mode: .writing, creating: true)
    try first.write(Data("1"))
    let second = try fixture.reopened().unlockedStore().file(at: StorePath("a"))
    #expect(failure { try second.changing(timeout: .milliseconds(10)) { _ in } } == .busy)
    try first.synchronize()
    #expect(try second.changing(timeout: .zero) { $0.size } == 1)
  }
}
