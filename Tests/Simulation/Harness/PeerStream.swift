import SallyportTransport
import SallyportWire

/// A client's or a server's end of any stream. It keeps all that arrives, for a test to look at.
class PeerStream: StreamDelegate {
  private(set) var received: [UInt8] = []
  /// Whether the other end has finished its direction cleanly.
  private(set) var hasEnded = false
  private(set) var trailers: Fields?
  private(set) var failure: StreamFailure?
  /// How many bytes `sendInPieces` has handed to the stream so far.
  private(set) var sentCount = 0
  /// Called after each event, until the stream is closed.
  var onEvent: (() -> Void)?

  unowned let simulation: Simulation
  /// The stream, until it is closed.
  private(set) var stream: (any Stream)?
  private var unsent: ArraySlice<UInt8> = []
  private var onSent: (() -> Void)?

  init(_ stream: (any Stream)?, in simulation: Simulation) {
    self.simulation = simulation
    if let stream { attach(stream) }
  }

  var text: String { String(decoding: received, as: UTF8.self) }
  /// Whether the other end has finished or failed.
  var isOver: Bool { hasEnded || failure != nil }

  func attach(_ stream: any Stream) {
    self.stream = stream
    stream.delegate = self
  }

  func send(_ text: String) {
    send(Array(text.utf8))
  }

  func send(_ bytes: [UInt8]) {
    simulation.act { stream?.send(bytes.span) }
  }

  /// Sends only as fast as the stream takes the bytes, and then calls `completion`.
  func sendInPieces(_ bytes: [UInt8], completion: @escaping () -> Void = {}) {
    unsent = bytes[...]
    onSent = completion
    simulation.act(sendWhileWritable)
  }

  func finish(trailers: Fields? = nil) {
    simulation.act { stream?.finish(trailers: trailers) }
  }

  /// Closes the stream, which aborts it unless it has been finished.
  func close() {
    onEvent = nil
    onSent = nil
    simulation.act { stream.take()?.close() }
  }

  func pauseReading() {
    simulation.act { stream?.pauseReading() }
  }

  func resumeReading() {
    simulation.act { stream?.resumeReading() }
  }

  func streamReceived(_ bytes: Bytes) {
    received.append(bytes)
    onEvent?()
  }

  func streamEnded(trailers: Fields?) {
    hasEnded = true
    self.trailers = trailers
    onEvent?()
  }

  func streamFailed(_ failure: StreamFailure) {
    self.failure = failure
    onEvent?()
    close()
  }

  func streamBecameWritable() {
    sendWhileWritable()
  }

  private func sendWhileWritable() {
    while !unsent.isEmpty, let stream, stream.isWritable {
      let piece = unsent.prefix(16 << 10)
      unsent = unsent.dropFirst(piece.count)
      sentCount += piece.count
      stream.send(piece.span)
    }
    if unsent.isEmpty { onSent.take()?() }
  }
}

extension Fields {
  /// The value of the first header with this name, which is given in lower case.
  func value(_ name: String) -> String? {
    all.first { String(self[$0.name]).lowercased() == name }.map { String(self[$0.value]) }
  }
}
