import FoundationEssentials
import SallyportTransport
import SallyportWire

/// Appends chunks to a file in batches, off the loop. One batch is gathered while the one before it is written, so a
/// slow disk holds back only the caller, and the memory is that of two batches.
@NetworkActor final class BatchingFileWriter {
  /// The size at which a batch is written. Each write wakes another thread, which is too dear for a single chunk.
  nonisolated static let batchSize = 1 << 20
  /// The longest that a chunk waits for its batch to fill.
  private static let batchDelay: Interval = .milliseconds(20)

  private let file: any OpenFile
  private let onFailure: (any Error) -> Void
  private let timer = LoopTimer()
  /// The memory of the batch that is being gathered, and that of the other. They take turns and are overwritten, since
  /// new memory would cost a page fault for every 4 KiB.
  private var buffer = Data()
  private var otherBuffer = Data()
  private var gatheredCount = 0
  private var runningWrite: Task<Void, Never>?
  private var failure: (any Error)?

  /// - Parameter onFailure: Called as soon as a write fails, when the caller may be waiting for its next chunk.
  init(_ file: any OpenFile, onFailure: @escaping (any Error) -> Void) {
    self.file = file
    self.onFailure = onFailure
  }

  /// Adds a chunk. It waits only if that fills a batch while the one before is still being written.
  func append(_ chunk: Data) async throws {
    if gatheredCount == 0 {
      timer.start(after: Self.batchDelay) { [self] in Task { await startWrite() } }
    }
    buffer.replaceSubrange(gatheredCount..<min(gatheredCount + chunk.count, buffer.count), with: chunk)
    gatheredCount += chunk.count
    if gatheredCount >= Self.batchSize { await startWrite() }
    if let failure { throw failure }
  }

  /// Returns once every chunk is in the file. Even if it throws, no write is running any more.
  func finish() async throws {
    await startWrite()
    await waitForWrite()
    if let failure { throw failure }
  }

  /// Starts writing what has been gathered. Nothing is written after a failure, since that would leave a gap.
  private func startWrite() async {
    await waitForWrite()
    timer.cancel()
    guard gatheredCount > 0, failure == nil else { return }
    // The writing thread takes the bytes out. If its closure still held them afterwards, their memory would be copied.
    let batch = Locked<Data?>(buffer.prefix(gatheredCount))
    swap(&buffer, &otherBuffer)
    gatheredCount = 0
    runningWrite = Task { [file] in
      do { try await blocking { try batch.withLock { $0.take() }.map(file.append) } } catch {
        failure = error
        onFailure(error)
      }
      runningWrite = nil
    }
  }

  private func waitForWrite() async {
    while let runningWrite { await runningWrite.value }
  }
}
