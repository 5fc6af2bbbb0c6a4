import SallyportWire

/// Keeps a closed socket open until its last bytes are delivered.
///
/// Closing with input unread would send a reset, which can overtake them. So input is dropped until the peer closes
/// too, or has acknowledged everything and stopped sending.
final class LingeringClose: StreamDelegate, TimerDelegate {
  private static let checkInterval: Interval = .seconds(1)
  private static let checksWithoutProgress = 60

  private let socket: Socket
  private var timer = Timer()
  private var hasReceivedBytes = false
  private var undeliveredCount = Int.max
  private var checksLeft = checksWithoutProgress

  init(on socket: Socket) {
    self.socket = socket
    timer.set(after: Self.checkInterval, for: self, on: socket.loop)
    socket.loop.lingeringSockets += 1
    let onRelease = socket.onRelease
    socket.onRelease = {
      self.timer.cancel(on: socket.loop)
      socket.loop.lingeringSockets -= 1
      socket.delegate = nil
      onRelease?()
    }
  }

  func timerFired() {
    let remaining = socket.undeliveredCount
    guard remaining > 0 || hasReceivedBytes else { return socket.release(resetting: false) }
    checksLeft = remaining < undeliveredCount ? Self.checksWithoutProgress : checksLeft - 1
    guard checksLeft > 0 else { return socket.release(resetting: true) }
    undeliveredCount = remaining
    hasReceivedBytes = false
    timer.set(after: Self.checkInterval, for: self, on: socket.loop)
  }

  func streamReceived(_ bytes: Bytes) {
    hasReceivedBytes = true
  }

  // The socket releases itself once both directions have ended, or when it fails.
  func streamEnded(trailers: Fields?) {}
  func streamFailed(_ failure: StreamFailure) {}
  func streamBecameWritable() {}
}
