import SallyportTransport
import SallyportWire

/// The transaction that a pipe belongs to. It sees all that the source delivers, and decides what to pass on.
protocol PipeDelegate: AnyObject {
  func pipe(_ pipe: Pipe, received bytes: Bytes)
  func pipe(_ pipe: Pipe, endedWith trailers: Fields?)
  func pipe(_ pipe: Pipe, failedWith failure: StreamFailure)
  /// Returns the pipe of the other direction, whose sink is this pipe's source.
  func opposite(of pipe: Pipe) -> Pipe?
  /// Called when one of the two streams can take more bytes again.
  func sinkBecameWritable()
}

extension PipeDelegate {
  func sinkBecameWritable() {}
}

/// One direction of a transaction. It reads from its source only while its sink can take more.
///
/// This is the only relay: it serves tunnels, and bodies between any two versions of HTTP.
final class Pipe: StreamDelegate {
  let source: any Stream
  /// The number of bytes that were passed to the current sink.
  private(set) var byteCount = 0
  private(set) var isFinished = false

  private var sink: (any Stream)?
  private var delegate: (any PipeDelegate)?
  private var throttle: Throttle?

  init(from source: any Stream) {
    self.source = source
  }

  func start(for delegate: any PipeDelegate, throttle: Throttle?) {
    self.delegate = delegate
    self.throttle = throttle
    source.delegate = self
  }

  /// Sets the sink. Without one, the source waits.
  func connect(to sink: (any Stream)?) {
    self.sink = sink
    byteCount = 0
    guard sink != nil else { return source.pauseReading() }
    if !isFinished { throttle?.charge(0, to: self) }
    resume()
  }

  func resume() {
    if sink?.isWritable == true, throttle?.isHolding != true { source.resumeReading() }
  }

  func forward(_ bytes: Bytes) {
    guard let sink else { return }
    byteCount += bytes.count
    sink.send(bytes)
    throttle?.charge(bytes.count, to: self)
    if !sink.isWritable { source.pauseReading() }
  }

  /// Counts bytes against the user's bandwidth that are not passed on, such as a datagram's headers.
  func charge(overhead: Int) {
    throttle?.charge(overhead, to: self)
  }

  func finish(trailers: Fields?) {
    isFinished = true
    sink?.finish(trailers: trailers)
  }

  /// Lets go of the delegate and the sink. It closes neither stream.
  func stop() {
    delegate = nil
    sink = nil
    throttle.take()?.cancel()
  }

  func streamReceived(_ bytes: Bytes) {
    delegate?.pipe(self, received: bytes)
  }

  func streamEnded(trailers: Fields?) {
    if !isFinished { delegate?.pipe(self, endedWith: trailers) }
  }

  func streamBecameWritable() {
    delegate?.opposite(of: self)?.resume()
    delegate?.sinkBecameWritable()
  }

  func streamFailed(_ failure: StreamFailure) {
    delegate?.pipe(self, failedWith: failure)
  }
}
