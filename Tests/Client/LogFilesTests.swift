import FoundationEssentials
import TestSupport
import Testing

@testable import SallyportClient
@testable import SallyportDeviceCore
@testable import SallyportSecureStore

/// Tests of the activity log's files. A second instance of the store stands for another process.
struct LogFilesTests {
  private let scratch: Scratch
  private let store: SecureStore
  private let otherStore: SecureStore
  private let files: LogFiles
  private let otherFiles: LogFiles

  init() throws {
    scratch = try Scratch()
    store = try SecureStore.create(at: scratch.path("store"), password: "secret", cost: .minimal)
    otherStore = try SecureStore(at: store.directory)
    try otherStore.unlock(password: "secret")
    files = LogFiles(of: "d1", in: store)
    otherFiles = LogFiles(of: "d1", in: otherStore)
  }

  private func add(_ numbers: Range<Int>, to files: LogFiles) {
    for number in numbers { files.add(ActivityEntry("e", ["n": .number(number)]), at: Date()) }
  }

  /// Returns each entry without its time and process.
  private func entries(in files: LogFiles) throws -> [String] {
    String(decoding: try files.contents(), as: UTF8.self).split(separator: "\n").map {
      String($0.split(separator: " ", maxSplits: 2)[2])
    }
  }

  private func storedSize() throws -> Int {
    try ["previous", "current"].map { try store.attributesOfItem(at: ".sallyport/log/d1/\($0)").size }.reduce(0, +)
  }

  @Test func theLogKeepsItsNewestEntriesWithinASizeThatIsLowered() throws {
    files.setSize(256 << 10)
    for batch in 0..<20 {
      if batch == 19 { files.setSize(64 << 10) }
      add(batch * 500..<(batch + 1) * 500, to: files)
      _ = try files.contents()
    }

    let kept = try entries(in: files)

    #expect(kept == (10000 - kept.count..<10000).map { "e n=\($0)" })
    #expect(try (32 << 10...64 << 10).contains(storedSize()))
  }

  @Test func twoProcessesLoseNoEntry() async throws {
    try await withThrowingTaskGroup { group in
      for (files, start) in [(files, 0), (otherFiles, 100)] {
        group.addTask {
          for number in start..<start + 20 {
            add(number..<number + 1, to: files)
            _ = try await blocking { try files.contents() }
          }
        }
      }
      try await group.waitForAll()
    }

    #expect(try entries(in: files).sorted() == (Array(0..<20) + Array(100..<120)).map { "e n=\($0)" }.sorted())
  }

  @Test func aLockedStoreGetsTheNewestEntriesLaterAndACountOfTheRest() throws {
    files.setSize(1 << 20)
    store.lock()
    add(0..<20000, to: files)
    #expect(throws: SecureStoreError.self) { try files.contents() }

    try store.unlock(password: "secret")
    let kept = try entries(in: files)

    let dropped = 20000 - (kept.count - 1)
    #expect(kept.count <= LogFiles.bufferLimit + 1)
    #expect(kept == ["log.dropped entries=\(dropped)"] + (dropped..<20000).map { "e n=\($0)" })
  }

  @Test func aCopyLastsAsLongAsItsUploadIsUnfinished() throws {
    add(0..<1, to: files)
    let log = try files.contents()
    _ = try files.update { record, copyLog in
      record.upload = LogUpload(id: "../u", size: try copyLog("../u"), isRequested: false)
    }
    add(1..<2, to: files)
    #expect(try otherFiles.read(1000, at: 5, ofUpload: "../u") == log.dropFirst(5))

    _ = try otherFiles.update { record, _ in record.upload?.state = .completed }

    #expect(try store.contentsOfDirectory(at: ".sallyport/log/d1") == ["current", "record"])
  }

  @Test func aLogWhoseRecordIsDamagedIsStartedAgain() throws {
    add(0..<1, to: files)
    _ = try files.contents()
    try store.write(Data("{".utf8), toFile: ".sallyport/log/d1/record")

    #expect(throws: DecodingError.self) { try files.update { _, _ in } }

    #expect(try files.update { _, _ in } == LogRecord())
  }

  @Test func oneProcessUploadsAtATime() throws {
    var claim = try files.claimUploading()
    #expect(try otherFiles.claimUploading() == nil)
    #expect(claim.take() != nil)

    #expect(try otherFiles.claimUploading() != nil)
  }

  @Test func aNewDeviceInTheStoreStartsANewLog() throws {
    add(0..<1, to: files)
    _ = try files.contents()
    let successor = LogFiles(of: "d2", in: store)

    add(1..<2, to: successor)

    #expect(try entries(in: successor) == ["e n=1"])
    #expect(try store.contentsOfDirectory(at: ".sallyport/log") == ["d2"])
  }
}
