import Dispatch
import FoundationEssentials
import SallyportTransport
import Testing

@testable import SallyportClient

/// A file whose writes each wait until the test lets them go on.
private final class SlowFile: OpenFile {
  let size: Int? = 0
  let written = Locked<[Data]>([])
  let permits = DispatchSemaphore(value: 0)
  private let isFull: Bool

  init(allowing writeCount: Int, isFull: Bool = false) {
    self.isFull = isFull
    for _ in 0..<writeCount { permits.signal() }
  }

  func append(_ data: Data) throws {
    permits.wait()
    written.withLock { $0.append(data) }
    if isFull { throw ClientError(.localError, "the disk is full") }
  }

  func read(_ limit: Int) -> Data? { nil }
  func synchronize() {}
  func stopWriting() {}
}

@NetworkActor @Suite struct BatchingFileWriterTests {
  private let batchSize = BatchingFileWriter.batchSize

  @Test func chunksOfAnySizeReachTheFileWholeAndInOrder() async throws {
    let sizes = [1, batchSize - 2, 5, 3 * batchSize, 7, batchSize, batchSize + 1, 16 << 10, 9]
    let chunks = sizes.enumerated().map { Data(repeating: UInt8($0.offset), count: $0.element + 3).dropFirst(3) }
    let file = SlowFile(allowing: chunks.count)
    let writer = BatchingFileWriter(file) { Issue.record($0) }

    for chunk in chunks { try await writer.append(chunk) }
    try await writer.finish()

    let writes = file.written.withLock { $0 }
    let isIntact = writes.reduce(Data(), +) == chunks.reduce(Data(), +)
    #expect(isIntact)
    #expect(writes.count < chunks.count)
  }

  @Test func aSlowDiskHoldsBackTheCallerAfterTwoBatchesAndNotTheLoop() async throws {
    let file = SlowFile(allowing: 0)
    let writer = BatchingFileWriter(file) { Issue.record($0) }
    var takenCount = 0
    let copying = Task.immediate {
      for _ in 0..<4 {
        takenCount += 1
        try await writer.append(Data(count: batchSize))
      }
      try await writer.finish()
    }

    try await SystemClock().sleep(for: .milliseconds(50))
    #expect(takenCount == 2)
    for _ in 0..<4 { file.permits.signal() }
    try await copying.value
    #expect(file.written.withLock { $0.map(\.count) } == Array(repeating: batchSize, count: 4))
  }

  @Test func aLoneChunkIsWrittenAndItsFailureIsReportedWithoutAnotherCall() async throws {
    let file = SlowFile(allowing: 2, isFull: true)
    let reported = Promise<any Error>()
    let writer = BatchingFileWriter(file) { reported.complete(.success($0)) }

    try await writer.append(Data([1]))
    #expect(try await (reported.value() as? ClientError)?.code == .localError)

    await #expect(throws: ClientError.self) { try await writer.append(Data([2])) }
    await #expect(throws: ClientError.self) { try await writer.finish() }
    #expect(file.written.withLock { $0 } == [Data([1])])
  }
}
