import SallyportTransport
import SallyportWire

/// One direction of a transaction. It reads from its source only while its sink can take more.
/// This is the only relay: it serves tunnels, and bodies between any two versions of HTTP.
final class Pipe: StreamDelegate {
  let source: any Stream
  /// Bytes passed to the present sink.
  private(set) var byteCount = 0
  private(set) var isFinished = false

  private var sink: (any Stream)?
  private var owner: Transaction?
  private var throttle: Throttle?

  init(from source: any Stream) {
    self.source = source
  }

  func start(for owner: Transaction) {
    self.owner = owner
    throttle = owner.newThrottle()
    source.delegate = self
  }

  /// Without a sink, the source waits.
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

  func finish(trailers: Fields?) {
    isFinished = true
    sink?.finish(trailers: trailers)
  }

  func stop() {
    owner = nil
    sink = nil
    throttle.take()?.cancel()
  }

  func streamReceived(_ bytes: Bytes) {
    owner?.pipe(self, received: bytes)
  }

  func streamEnded(trailers: Fields?) {
    if !isFinished { owner?.pipe(self, endedWith: trailers) }
  }

  /// The source is the sink of the opposite direction.
  func streamBecameWritable() {
    owner?.opposite(of: self)?.resume()
  }

  func streamFailed(_ failure: StreamFailure) {
    owner?.pipe(self, failedWith: failure)
  }
}
