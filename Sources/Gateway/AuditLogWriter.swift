import SallyportConfiguration
import SallyportControl
import SallyportProxy
import SallyportRegistry
import SallyportTransport
import SallyportWire

/// Writes `log.audit`, on a thread of its own.
final class AuditLogWriter: AuditLog {
  /// The most bytes that may wait for the destination. A sync's lines come in large batches.
  private static let bufferLimit = 16 << 20
  /// How long the reply to an action may wait for its lines, so that a crash after the reply does not lose them.
  private static let writeTimeout: Interval = .milliseconds(250)

  private struct State {
    var destination: Configuration.Log.Destination
    var moves = 0
  }

  let writer: LogWriter
  private let node: String
  private let state: Locked<State>

  init(for configuration: Configuration, diagnostics: DiagnosticLog) throws {
    writer = try LogWriter(to: LogFile(configuration.log.audit, isDurable: true), bufferLimit: Self.bufferLimit) {
      diagnostics.log("cannot write the audit log, so lines are dropped; make a backup once that is mended: \($0)")
    }
    node = "\(GatewayNode.hostName) \(configuration.listen)"
    state = Locked(State(destination: configuration.log.audit))
  }

  /// What the configuration in force names. A `LogReopener` opens it.
  var destination: Configuration.Log.Destination {
    get { state.withLock { $0.destination } }
    set {
      state.withLock { state in
        if state.destination != newValue { state.moves += 1 }
        state.destination = newValue
      }
    }
  }

  var isOn: Bool { destination != .discarded }
  var isStandardOutput: Bool { destination == .standardOutput }
  var interruptions: Int { state.withLock { $0.moves } + writer.droppedLines }

  func write(_ lines: [AuditLine]) {
    guard isOn, !lines.isEmpty else { return }
    writer.write(AuditLine.encode(lines, from: node))
  }

  func writeAndWait(_ lines: [AuditLine]) {
    // Lines that are still queued show that the destination is slow, which then costs only one wait.
    let mayWait = writer.isIdle
    write(lines)
    if mayWait { writer.waitUntilWritten(deadline: .now + Self.writeTimeout) }
  }
}
