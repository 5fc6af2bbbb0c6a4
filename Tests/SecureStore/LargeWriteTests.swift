import FoundationEssentials
import Glibc
import Testing

@testable import SallyportSecureStore

/// Tests of writes that are large enough to pass through an `AppendBuffer`.
struct LargeWriteTests {
  static let limit = BlockStore.cachedWriteLimit

  /// The stores lie on a disk's file system too, since one in memory may refuse `O_DIRECT`.
  @Test(arguments: ["/dev/shm", "/var/tmp"])
  func readsAndRewritesSeeWhatIsStillInMemory(parent: String) throws {
    let fixture = try StoreFixture(in: parent)
    var expected = Data(noise: Self.limit + (3 << 20) + 777)
    let file = try fixture.store.openFile(at: "a", mode: .updating, creating: true)
    for start in stride(from: 0, to: expected.count, by: 100_001) { try file.write(expected[start...].prefix(100_001)) }
    func expectContent() throws {
      try file.seek(toOffset: 0)
      #expect(try file.readToEnd() == expected)
    }
    try expectContent()
    for offset in [5, Self.limit + (1 << 20), expected.count - 200_000] {
      let patch = Data(noise: 70_000, seed: offset)
      try file.seek(toOffset: offset)
      try file.write(patch)
      expected.replaceSubrange(offset..<offset + patch.count, with: patch)
    }
    try expectContent()
    expected.count -= 150_000
    try file.truncate(atOffset: expected.count)
    try file.seek(toOffset: expected.count + (1 << 20))
    try file.write(Data(noise: 100_000))
    expected += Data(count: 1 << 20) + Data(noise: 100_000)
    try expectContent()
    try file.close()
    #expect(try fixture.reopened().contents(ofFile: "a") == expected)
  }

  @Test func aGapStillTakesNoRoom() throws {
    let fixture = try StoreFixture()
    try fixture.store.replaceFile(at: "a") { file in
      try file.write(Data(count: Self.limit + (1 << 20)))
      for _ in 0..<20 {
        try file.seek(toOffset: file.offset + (1 << 20))
        try file.write(Data(count: BlockPosition.chunkSize))
      }
    }
    let status = try #require(HostFile.existing(fixture.hostPath(of: "a"))?.status)
    #expect(status.st_blocks * 512 < Self.limit + (2 << 20))
  }

  @Test(arguments: [1 << 20, LargeWriteTests.limit + 300_001])
  func cuttingAFileMakesRoomOnAFullDisk(size: Int) async throws {
    let fixture = try StoreFixture(in: "/var/tmp")
    await #expect(processExitsWith: .success) { [directory = fixture.directory as String, size = size as Int] in
      let file = try StoreFixture.open(directory).openFile(at: "cut", mode: .updating, creating: true)
      try file.write(Data(noise: LargeWriteTests.limit + (1 << 20)))
      FaultInjectionTests.limitFileSize(to: LargeWriteTests.limit + 500_001)
      #expect(failure { try file.synchronize() } == .diskFull)
      try file.truncate(atOffset: size)
      try file.close()
    }
    #expect(try fixture.store.contents(ofFile: "cut") == Data(noise: Self.limit + (1 << 20)).prefix(size))
  }

  @Test func aFullDiskLosesNothingAndDroppedChangesStayDropped() async throws {
    let fixture = try StoreFixture(in: "/var/tmp")
    let content = Data(noise: Self.limit + (1 << 20))
    await #expect(processExitsWith: .success) { [directory = fixture.directory as String] in
      let content = Data(noise: LargeWriteTests.limit + (1 << 20))
      let store = try StoreFixture.open(directory)
      let reader = try store.openFile(at: "dropped", mode: .updating, creating: true)
      let dropped = try store.openFile(at: "dropped", mode: .writing)
      let kept = try store.openFile(at: "kept", mode: .updating, creating: true)
      for file in [dropped, kept] { try file.write(content) }
      FaultInjectionTests.limitFileSize(to: LargeWriteTests.limit + 500_001)
      #expect(failure { try dropped.close() } == .diskFull && failure { try kept.synchronize() } == .diskFull)
      try kept.seek(toOffset: 0)
      #expect(try kept.readToEnd() == content)
      try reader.write(Data("new"))
      try reader.close()
      FaultInjectionTests.limitFileSize(to: nil)
      try kept.close()
    }
    #expect(try fixture.store.contents(ofFile: "kept") == content)
    #expect(try fixture.store.contents(ofFile: "dropped").text == "new")
  }
}
