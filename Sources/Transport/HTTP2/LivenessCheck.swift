import SallyportWire

/// Finds out whether an HTTP/2 server is still there, when something has been sent that it must answer.
///
/// Any byte from the server passes the check. So does progress in delivering what is queued ahead of the question,
/// since a slow link is no dead one.
final class LivenessCheck: TimerDelegate {
  private let connection: HTTP2Connection
  private let socket: Socket?
  private let timeout: Interval
  private let onSilence: () -> Void
  private let receivedCount: Int
  private var acknowledgedCount: Int
  private var timer = Timer()

  /// Starts the check. `onSilence` is called if it fails.
  init(of connection: HTTP2Connection, over socket: Socket?, within timeout: Interval, onSilence: @escaping () -> Void)
  {
    self.connection = connection
    self.socket = socket
    self.timeout = timeout
    self.onSilence = onSilence
    receivedCount = connection.receivedCount
    acknowledgedCount = socket?.acknowledgedCount ?? 0
    timer.set(after: timeout, for: self, on: connection.loop)
  }

  var hasPassed: Bool { connection.receivedCount > receivedCount }

  func cancel() {
    timer.cancel(on: connection.loop)
  }

  func timerFired() {
    guard !hasPassed else { return }
    guard let socket, socket.undeliveredCount > 0, socket.acknowledgedCount > acknowledgedCount else {
      return onSilence()
    }
    acknowledgedCount = socket.acknowledgedCount
    timer.set(after: timeout, for: self, on: connection.loop)
  }
}
