import Glibc
import SallyportTransport
import SallyportWire

/// Messages for the operator, on standard error.
final class DiagnosticLog: Sendable {
  private static let peerLinesInOneSecond = 100

  let writer: LogWriter
  private let allowance: Locked<(lines: Int, until: Instant)> = Locked((0, Instant(nanoseconds: 0)))

  init() throws {
    writer = try LogWriter(to: LogFile(descriptor: STDERR_FILENO), bufferLimit: 1 << 20)
  }

  func log(_ message: String) {
    writer.write(Array("sallyport: \(message)\n".utf8))
  }

  /// For what anybody on the network can cause, who must not be able to fill a disk with it.
  func logRateLimited(_ message: @autoclosure () -> String) {
    let now = Instant.now
    let remaining = allowance.withLock { allowance in
      if now > allowance.until { allowance = (Self.peerLinesInOneSecond, now + .seconds(1)) }
      allowance.lines -= 1
      return allowance.lines
    }
    if remaining >= 0 { log(message()) }
    if remaining == -1 { log("further messages about peers are left out for this second; /metrics counts them all") }
  }
}
