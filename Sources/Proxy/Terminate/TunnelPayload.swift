import SallyportTransport
import SallyportWire

/// The bytes of a terminated tunnel, as the stream that the TLS and HTTP inside it run on.
///
/// The tunnel owns the stream to the device. This counts what passes, tells the tunnel when either side has let go, and
/// lets the tunnel cut off what is inside.
final class TunnelPayload: Stream, StreamDelegate, Flushable {
  #if !DEBUG
    @exclusivity(unchecked)
  #endif
  var delegate: (any StreamDelegate)?
  #if !DEBUG
    @exclusivity(unchecked)
  #endif
  private(set) var receivedCount = 0
  #if !DEBUG
    @exclusivity(unchecked)
  #endif
  private(set) var sentCount = 0

  /// The stream to the device. Once its owner has closed it, it takes nothing and delivers nothing.
  private let downstream: any Stream
  private let loop: EventLoop
  private var onEnd: ((StreamFailure?) -> Void)?
  private var failure: StreamFailure = .reset

  init(of downstream: any Stream, on loop: EventLoop) {
    self.downstream = downstream
    self.loop = loop
  }

  /// Starts to listen. `onEnd` is called with the failure of the device's stream, or with nil when the inside closes.
  func start(onEnd: @escaping (StreamFailure?) -> Void) {
    self.onEnd = onEnd
    downstream.delegate = self
  }

  /// Tells the inside that the tunnel has ended. That waits for the end of the turn, so that requests which end for the
  /// same reason as their tunnel are recorded with that reason.
  func cutOff(as failure: StreamFailure) {
    self.failure = failure
    onEnd = nil
    if delegate != nil { loop.flushAtEndOfTurn(self) }
  }

  func flush() {
    delegate.take()?.streamFailed(failure)
  }

  var isWritable: Bool { downstream.isWritable }

  func send(_ bytes: Bytes) {
    sentCount += bytes.count
    downstream.send(bytes)
  }

  func finish(trailers: Fields?) {
    if onEnd != nil { downstream.finish(trailers: nil) }
  }

  func pauseReading() { downstream.pauseReading() }
  func resumeReading() { downstream.resumeReading() }

  func close() {
    delegate = nil
    onEnd.take()?(nil)
  }

  func streamReceived(_ bytes: Bytes) {
    receivedCount += bytes.count
    delegate?.streamReceived(bytes)
  }

  func streamEnded(trailers: Fields?) {
    delegate?.streamEnded(trailers: nil)
  }

  func streamBecameWritable() {
    delegate?.streamBecameWritable()
  }

  func streamFailed(_ failure: StreamFailure) {
    onEnd.take()?(failure)
  }
}
