import Glibc
import SallyportProxy
import SallyportTransport
import SallyportWire

/// Writes lines on a thread of its own, so that a slow or full destination costs lines, never traffic.
final class LogWriter: LogSink, @unchecked Sendable {
  private struct Queue {
    var file: LogFile
    /// The queued lines. Each batch goes to the file that was current when it was queued.
    var batches: [(lines: [UInt8], file: LogFile)] = []
    /// The bytes that are queued or being written.
    var byteCount = 0
    var droppedLines = 0
  }

  private let bufferLimit: Int
  private let onFailure: @Sendable (SystemError) -> Void
  private let queue: Locked<Queue>
  private let hasWork: UnsafeMutablePointer<sem_t> = .allocate(capacity: 1)

  /// Starts the thread. `onFailure` is called each time that the destination goes from working to failing.
  init(to file: LogFile, bufferLimit: Int, onFailure: @escaping @Sendable (SystemError) -> Void = { _ in }) throws {
    queue = Locked(Queue(file: file))
    self.bufferLimit = bufferLimit
    self.onFailure = onFailure
    sem_init(hasWork, 0, 0)
    try startThread { self.run() }
  }

  func redirect(to file: LogFile) {
    queue.withLock { $0.file = file }
  }

  var droppedLines: Int { queue.withLock { $0.droppedLines } }
  var isIdle: Bool { queue.withLock { $0.byteCount == 0 } }

  /// Takes whole lines, and never waits.
  func write(_ lines: [UInt8]) {
    let isQueued = queue.withLock { queue in
      guard queue.byteCount < bufferLimit else { return false }
      queue.batches.append((lines, queue.file))
      queue.byteCount += lines.count
      return true
    }
    if isQueued { sem_post(hasWork) } else { drop(lines[...]) }
  }

  func waitUntilWritten(deadline: Instant) {
    while !isIdle, Instant.now < deadline { usleep(100) }
  }

  private func drop(_ lines: ArraySlice<UInt8>) {
    let count = lines.count { $0 == .lineFeed }
    queue.withLock { $0.droppedLines += count }
  }

  private func run() {
    useBatchScheduling()
    var isFailing = false
    while true {
      sem_wait(hasWork)
      let batches = queue.withLock { queue in
        defer { queue.batches = [] }
        return queue.batches
      }
      for (lines, file) in batches {
        let failure = file.write(lines)
        if let failure {
          drop(failure.lost)
          if !isFailing { onFailure(failure.error) }
        }
        isFailing = failure != nil
        queue.withLock { $0.byteCount -= lines.count }
      }
      batches.last?.file.sync()
    }
  }
}
