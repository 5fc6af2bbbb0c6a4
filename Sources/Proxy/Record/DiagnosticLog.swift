import SallyportTransport
import SallyportWire

/// A destination for log lines.
package protocol LogSink: Sendable {
  /// Takes whole lines, and never waits. Any thread may call this.
  func write(_ lines: [UInt8])
}

/// Messages for the operator.
package final class DiagnosticLog: Sendable {
  private static let rateLimitedLinesPerSecond = 100

  private let sink: any LogSink
  /// How many more rate-limited lines may be written, and until when.
  private let budget: Locked<(lines: Int, until: Instant)> = Locked((0, Instant(nanoseconds: 0)))

  package init(to sink: any LogSink) {
    self.sink = sink
  }

  package func log(_ message: String) {
    sink.write(Array("sallyport: \(message)\n".utf8))
  }

  /// Logs what anybody on the network can cause, who must not be able to fill a disk with it.
  package func logRateLimited(_ message: @autoclosure () -> String) {
    let now = Instant.now
    let remaining = budget.withLock { budget in
      if now > budget.until { budget = (Self.rateLimitedLinesPerSecond, now + .seconds(1)) }
      budget.lines -= 1
      return budget.lines
    }
    if remaining >= 0 { log(message()) }
    if remaining == -1 { log("further messages about peers are left out for this second; /metrics counts them all") }
  }
}
