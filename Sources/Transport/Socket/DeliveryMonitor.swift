import SallyportWire

/// Finds the sockets of one loop whose peer has vanished with bytes still undelivered.
///
/// TCP keep-alive covers only a connection with nothing to send, and the kernel retransmits for a quarter of an hour.
/// `TCP_USER_TIMEOUT` would shorten that, but it also ends a live peer that has merely stopped reading.
final class DeliveryMonitor: TimerDelegate {
  private static let checkInterval: Interval = .seconds(15)
  /// The silence after which a peer counts as lost. A live one answers a keep-alive after 240 seconds, and a probe of
  /// its full window at least every 120.
  private static let silenceLimit: Interval = .seconds(300)

  /// The sockets that have written since they were last found to have delivered everything.
  private var sockets: [Socket] = []
  private var timer = Timer()

  func watch(_ socket: Socket) {
    if sockets.isEmpty { timer.set(after: Self.checkInterval, for: self, on: socket.loop) }
    socket.isMonitored = true
    sockets.append(socket)
  }

  func timerFired() {
    let due = sockets
    sockets = []
    for socket in due {
      socket.isMonitored = false
      guard socket.undeliveredCount > 0 else { continue }
      if socket.silence < Self.silenceLimit { watch(socket) } else { socket.abort(as: .peerLost) }
    }
  }
}
