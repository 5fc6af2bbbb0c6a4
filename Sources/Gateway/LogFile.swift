import Glibc
import SallyportConfiguration
import SallyportControl
import SallyportTransport
import SallyportWire

/// An open destination of log lines, which one thread writes to.
final class LogFile: @unchecked Sendable {
  private let descriptor: Int32
  private let isOwned: Bool
  /// The most bytes to write at once. During an upgrade two processes write here, and a file keeps each of their writes
  /// whole, but a pipe only the small ones.
  private let largestWrite: Int
  private var isInsideLine = false
  private let isDurable: Bool

  /// Takes an open descriptor.
  /// - Parameter isDurable: Whether lines must outlast a crash. They are then synced to the disk, and a line that an
  ///   earlier process has left unfinished does not swallow the first.
  init(descriptor: Int32, isOwned: Bool = false, isDurable: Bool = false) {
    var status = stat()
    let isRegular = fstat(descriptor, &status) == 0 && status.st_mode & S_IFMT == S_IFREG
    self.descriptor = descriptor
    self.isOwned = isOwned
    largestWrite = isRegular ? .max : Int(PIPE_BUF)
    self.isDurable = isDurable && isRegular
    var last: UInt8 = .lineFeed
    if self.isDurable, status.st_size > 0 { pread(descriptor, &last, 1, status.st_size - 1) }
    isInsideLine = last != .lineFeed
  }

  /// Opens a destination. Workers make no lines for a discarded log, so that needs no destination of its own.
  convenience init(_ destination: Configuration.Log.Destination, isDurable: Bool = false) throws(GatewayError) {
    guard case .file(let path) = destination else {
      self.init(descriptor: STDOUT_FILENO)
      return
    }
    // It is opened for reading too, so that a named pipe neither waits for its reader nor breaks when that restarts.
    let descriptor = open(path, O_RDWR | O_CREAT | O_APPEND | O_CLOEXEC, 0o640)
    guard descriptor >= 0 else { throw GatewayError(description: "cannot open \(path): \(SystemError.last)") }
    self.init(descriptor: descriptor, isOwned: true, isDurable: isDurable)
  }

  deinit {
    guard isOwned else { return }
    // Closing a file on a dead mount blocks, and a loop may be the last to hold this one.
    do { try startThread { [descriptor] in close(descriptor) } } catch { close(descriptor) }
  }

  /// Writes lines, and blocks until they are written. If it fails, it returns the lines that are lost, and why.
  func write(_ lines: [UInt8]) -> (lost: ArraySlice<UInt8>, error: SystemError)? {
    // A line that a full disk cut short must not swallow the next.
    if isInsideLine, let failure = writeOut([.lineFeed]) { return (lines[...], failure.error) }
    return writeOut(lines)
  }

  /// Blocks until what was written is on the disk, if it must outlast a crash.
  func sync() {
    if isDurable { fdatasync(descriptor) }
  }

  private func writeOut(_ bytes: [UInt8]) -> (lost: ArraySlice<UInt8>, error: SystemError)? {
    var rest = bytes[...]
    while !rest.isEmpty {
      let end =
        rest.prefix(largestWrite).lastIndex(of: .lineFeed) ?? rest.firstIndex(of: .lineFeed) ?? rest.endIndex - 1
      let count = rest[...end].withUnsafeBytes { Glibc.write(descriptor, $0.baseAddress, $0.count) }
      if count > 0 {
        isInsideLine = rest[rest.startIndex + count - 1] != .lineFeed
        rest = rest.dropFirst(count)
      } else {
        guard errno == EAGAIN || errno == EINTR else { return (rest, .last) }
        var writable = pollfd(fd: descriptor, events: Int16(POLLOUT), revents: 0)
        poll(&writable, 1, -1)
      }
    }
    return nil
  }
}
