import FoundationEssentials
import Glibc
import TestSupport
import Testing

@testable import SallyportSecureStore

/// Tests of crashes and full disks. Each runs its writer in a process of its own.
struct FaultInjectionTests {
  let fixture: StoreFixture

  init() throws { fixture = try StoreFixture() }

  /// Calls `step` with rising numbers, and records each outside the store, until SIGKILL comes.
  static func repeatUntilKilled(
    from first: Int, notingIn note: String, seed: Int, step: @escaping @Sendable (Int) throws -> Void
  ) throws {
    let note = try HostFile.creating(note)
    try step(first)
    try note.write(firstBytes: Array("\(first)".utf8))
    try onThreads(2) { thread in
      var random = SeededGenerator(seed: seed)
      if thread == 1 {
        usleep(UInt32(random.number(0...30_000)))
        kill(getpid(), SIGKILL)
      }
      for number in (first + 1)... {
        do { try step(number) } catch { exit(1) }
        try note.write(firstBytes: Array("\(number)".utf8))
      }
    }
  }

  static func version(_ number: Int) -> Data {
    Data("\(1_000_000 + number)") + Data(repeating: UInt8(number % 256), count: number * 37_003 % 1_200_000)
  }

  private var lastNoted: Int {
    get throws { try #require(Int(Data(hostFile: "\(fixture.root)/note").text)) }
  }

  @Test func aKilledWriterLeavesAWholeVersion() async throws {
    var found = 0
    for seed in 0..<12 {
      await #expect(processExitsWith: .signal(SIGKILL)) {
        [root = fixture.root as String, seed = seed as Int, found = found as Int] in
        let file = try StoreFixture.open("\(root)/store").openFile(at: "a", mode: .writing, creating: true)
        try FaultInjectionTests.repeatUntilKilled(from: found + 1, notingIn: "\(root)/note", seed: seed) { number in
          let data = FaultInjectionTests.version(number)
          try file.seek(toOffset: 0)
          try file.write(data)
          try file.truncate(atOffset: data.count)
          try file.synchronize()
        }
      }
      let data = try fixture.reopened().contents(ofFile: "a")
      found = try #require(Int(data.prefix(7).text)) - 1_000_000
      #expect(try (lastNoted...lastNoted + 1).contains(found) && data == Self.version(found))
    }
  }

  @Test func aKilledWriterLeavesEveryCommitAndNoPartOfAnother() async throws {
    let database = try SecureDatabase(store: fixture.store, path: "db")
    try database.execute("CREATE TABLE t (version, filler)")
    for _ in 0..<60 { try database.execute("INSERT INTO t VALUES (0, randomblob(3000))") }
    var found = 0
    for seed in 0..<12 {
      await #expect(processExitsWith: .signal(SIGKILL)) {
        [root = fixture.root as String, seed = seed as Int, found = found as Int] in
        let database = try SecureDatabase(store: StoreFixture.open("\(root)/store"), path: "db")
        try database.execute("PRAGMA cache_size = 10")
        try FaultInjectionTests.repeatUntilKilled(from: found + 1, notingIn: "\(root)/note", seed: seed) { _ in
          try database.transaction {
            try database.execute("UPDATE t SET version = version + 1 WHERE rowid % 2 = 0")
            try database.execute("UPDATE t SET version = version + 1 WHERE rowid % 2 = 1")
          }
        }
      }
      let rows = try database.query("SELECT version, count(*) FROM t GROUP BY version")
      found = try Int(#require(rows[0][0].integer))
      #expect(try (lastNoted...lastNoted + 1).contains(found) && rows[0][1] == 60)
      #expect(try database.query("PRAGMA integrity_check")[0][0] == "ok")
    }
  }

  static func limitFileSize(to size: Int?) {
    signal(SIGXFSZ, SIG_IGN)
    var limit = rlimit()
    let resource = __rlimit_resource_t(RLIMIT_FSIZE.rawValue)
    getrlimit(resource, &limit)
    limit.rlim_cur = size.map(rlim_t.init) ?? limit.rlim_max
    setrlimit(resource, &limit)
  }

  @Test func aHandleCarriesOnAfterWritesWereCutShort() async throws {
    await #expect(processExitsWith: .success) { [directory = fixture.directory as String] in
      let old = Data(noise: 200_000, seed: 1)
      let new = Data(noise: 300_000, seed: 2)
      let store = try StoreFixture.open(directory)
      let outsider = try StoreFixture.open(directory)
      for limit in stride(from: 1000, to: 300_000, by: 13_001) {
        try store.write(old, toFile: "a")
        let file = try store.openFile(at: "a", mode: .updating)
        try file.write(new.prefix(100_000))
        try file.seek(toOffset: 0)
        FaultInjectionTests.limitFileSize(to: limit)
        #expect(failure { try file.write(new) } == .diskFull)
        #expect(failure { try store.write(new, toFile: "a") } == .diskFull)
        #expect(try file.read(upToCount: 100_000) == new.prefix(100_000))
        #expect(try outsider.contents(ofFile: "a") == old)
        FaultInjectionTests.limitFileSize(to: nil)
        try file.write(new.dropFirst(100_000))
        FaultInjectionTests.limitFileSize(to: limit)
        #expect(failure { try file.synchronize() } == .diskFull)
        FaultInjectionTests.limitFileSize(to: nil)
        try file.close()
        #expect(try outsider.contents(ofFile: "a") == new)
      }
    }
    #expect(try fixture.store.contents(ofFile: "a").count == 300_000)
  }

  @Test(arguments: [false, true])
  func aCloseThatFailsLeavesItsChangesOnlyToAnotherWriter(hasPartner: Bool) async throws {
    try fixture.store.write(Data("old"), toFile: "a")
    await #expect(processExitsWith: .success) {
      [directory = fixture.directory as String, hasPartner = hasPartner as Bool] in
      let store = try StoreFixture.open(directory)
      let file = try store.openFile(at: "a", mode: .writing)
      let other = try store.openFile(at: "a", mode: .updating)
      try file.write(Data("new"))
      if hasPartner { try other.write(Data("N")) }
      FaultInjectionTests.limitFileSize(to: 1000)
      #expect(failure { try file.close() } == .diskFull)
      FaultInjectionTests.limitFileSize(to: nil)
      if hasPartner { try other.synchronize() }
      let competitor = try StoreFixture.open(directory).unlockedStore().file(at: StorePath("a"))
      #expect(failure { try competitor.changing(timeout: .zero) { _ in } } == nil)
      #expect(try other.readToEnd().text == (hasPartner ? "ew" : "old"))
    }
    #expect(try fixture.store.contents(ofFile: "a").text == (hasPartner ? "New" : "old"))
  }

  @Test func aDatabaseCarriesOnAfterWritesWereCutShort() async throws {
    let database = try SecureDatabase(store: fixture.store, path: "db")
    try database.execute("CREATE TABLE t (version, filler)")
    for _ in 0..<60 { try database.execute("INSERT INTO t VALUES (0, randomblob(3000))") }
    await #expect(processExitsWith: .success) { [directory = fixture.directory as String] in
      let database = try SecureDatabase(store: StoreFixture.open(directory), path: "db")
      for (round, limit) in stride(from: 1000, to: 500_000, by: 25_001).enumerated() {
        try database.execute("PRAGMA cache_size = \(round % 2 == 0 ? 10 : 1000)")
        FaultInjectionTests.limitFileSize(to: limit)
        #expect(failure { try database.execute("UPDATE t SET version = -1, filler = randomblob(12000)") } == .diskFull)
        #expect(try database.query("SELECT DISTINCT version FROM t").map { $0[0].integer } == [Int64(round)])
        FaultInjectionTests.limitFileSize(to: nil)
        try database.execute("UPDATE t SET version = version + 1")
      }
    }
    #expect(try database.query("SELECT DISTINCT version FROM t").map { $0[0] } == [20])
    #expect(try database.query("PRAGMA integrity_check")[0][0] == "ok")
  }
}
