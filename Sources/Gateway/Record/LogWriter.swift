import Glibc
import SallyportConfiguration
import SallyportTransport
import SallyportWire

/// Writes lines on a thread of its own, so that a slow or full destination costs lines, never traffic.
final class LogWriter: @unchecked Sendable {
  private struct Backlog {
    var batches: [[UInt8]] = []
    /// Includes what is being written.
    var byteCount: Int = 0
    var droppedLines: Int = 0
  }

  private let descriptor: Int32
  private let bufferLimit: Int
  private let onFailure: @Sendable (SystemError) -> Void
  private let backlog: Locked<Backlog> = Locked(Backlog())
  private let hasWork: UnsafeMutablePointer<sem_t> = .allocate(capacity: 1)
  // These two belong to the writing thread.
  private var isFailing: Bool = false
  private var isInsideLine: Bool = false

  /// `onFailure` is called each time that the destination goes from working to failing.
  init(descriptor: Int32, bufferLimit: Int, onFailure: @escaping @Sendable (SystemError) -> Void = { _ in }) throws {
    self.descriptor = descriptor
    self.bufferLimit = bufferLimit
    self.onFailure = onFailure
    sem_init(hasWork, 0, 0)
    try startThread { self.run() }
  }

  static func open(
    _ destination: Configuration.Log.Destination, bufferLimit: Int, onFailure: @escaping @Sendable (SystemError) -> Void
  ) throws -> LogWriter? {
    var descriptor = STDOUT_FILENO
    switch destination {
    case .discarded: return nil
    case .standardOutput: break
    case .file(let path):
      // Also for reading, so that a named pipe neither waits for its reader nor breaks when that restarts.
      descriptor = Glibc.open(path, O_RDWR | O_CREAT | O_APPEND | O_CLOEXEC, 0o640)
      guard descriptor >= 0 else { throw StartupError(description: "cannot open \(path): \(SystemError.last)") }
    }
    return try LogWriter(descriptor: descriptor, bufferLimit: bufferLimit, onFailure: onFailure)
  }

  var droppedLines: Int { backlog.withLock { $0.droppedLines } }

  /// Takes whole lines, and never waits.
  func write(_ lines: [UInt8]) {
    let isQueued = backlog.withLock { backlog in
      guard backlog.byteCount < bufferLimit else { return false }
      backlog.batches.append(lines)
      backlog.byteCount += lines.count
      return true
    }
    if isQueued { sem_post(hasWork) } else { drop(lines[...]) }
  }

  func waitUntilWritten(deadline: Instant) {
    while backlog.withLock({ $0.byteCount > 0 }), Instant.now < deadline { usleep(2000) }
  }

  private func drop(_ lines: ArraySlice<UInt8>) {
    let count = lines.count { $0 == .lineFeed }
    backlog.withLock { $0.droppedLines += count }
  }

  private func run() {
    while true {
      sem_wait(hasWork)
      let batches = backlog.withLock { backlog in
        defer { backlog.batches = [] }
        return backlog.batches
      }
      for batch in batches {
        // A line that a full disk cut short must not swallow the next.
        if isInsideLine { _ = writeOut([.lineFeed]) }
        drop(isInsideLine ? batch[...] : writeOut(batch))
        backlog.withLock { $0.byteCount -= batch.count }
      }
    }
  }

  /// Gives what could not be written.
  private func writeOut(_ bytes: [UInt8]) -> ArraySlice<UInt8> {
    var rest = bytes[...]
    while !rest.isEmpty {
      let count = rest.withUnsafeBytes { Glibc.write(descriptor, $0.baseAddress, $0.count) }
      if count > 0 {
        isInsideLine = rest[rest.startIndex + count - 1] != .lineFeed
        rest = rest.dropFirst(count)
      } else if errno == EAGAIN || errno == EINTR {
        var writable = pollfd(fd: descriptor, events: Int16(POLLOUT), revents: 0)
        poll(&writable, 1, -1)
      } else {
        if !isFailing { onFailure(.last) }
        break
      }
    }
    isFailing = !rest.isEmpty
    return rest
  }
}
