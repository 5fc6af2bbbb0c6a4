import SallyportWire

/// One exchange's handle on an HTTP/1 connection. Closing detaches it, so it can never touch the next exchange.
class HTTP1Stream: Stream {
  #if !DEBUG
    @exclusivity(unchecked)
  #endif
  final var delegate: (any StreamDelegate)?
  final var bodyBytesSent = 0
  final var bodyBytesReceived = 0
  final var mayBeCutShort = false
  final private(set) var connection: HTTP1Connection?

  init(on connection: HTTP1Connection) {
    self.connection = connection
    connection.stream = self
  }

  final var isWritable: Bool { connection?.transport.isWritable ?? false }
  final var bufferedBytes: Int { connection?.bufferedBytes ?? 0 }

  final func send(_ bytes: Bytes) {
    bodyBytesSent += connection?.sendBody(bytes) ?? 0
  }

  final func finish(trailers: Fields?) {
    bodyBytesSent += connection?.finishBody(trailers: trailers) ?? 0
  }

  final func pauseReading() { connection?.setPaused(true) }
  final func resumeReading() { connection?.setPaused(false) }

  func close() {
    delegate = nil
    connection.take()?.detachStream()
  }
}
