import SallyportTransport
import SallyportWire

/// A stream that keeps a tunnel open after `finish` and `close`, until the peer ends it too. Closing an HTTP/2 stream
/// any earlier resets it, which drops what is still queued here or at the gateway.
@NetworkActor final class LingeringStream: @NetworkActor Stream, @NetworkActor StreamDelegate {
  private static let timeout: Interval = .seconds(30)
  /// The most bytes that are discarded while lingering. A peer that sends more has not noticed the end.
  private static let discardLimit = 1 << 20

  var delegate: (any StreamDelegate)?

  private let lower: any Stream
  private let timer = LoopTimer()
  private var hasFinished = false
  private var hasPeerEnded = false
  /// The bytes discarded since `close`, or nil while the stream is not lingering.
  private var discardedCount: Int?

  init(_ lower: any Stream) {
    self.lower = lower
    delegate = lower.delegate
    lower.delegate = self
  }

  var isWritable: Bool { lower.isWritable }

  func send(_ bytes: Bytes) { lower.send(bytes) }
  func pauseReading() { lower.pauseReading() }
  func resumeReading() { lower.resumeReading() }

  func finish(trailers: Fields?) {
    hasFinished = true
    lower.finish(trailers: trailers)
  }

  func close() {
    delegate = nil
    guard hasFinished, !hasPeerEnded else { return lower.close() }
    discardedCount = 0
    lower.resumeReading()
    timer.start(after: Self.timeout, action: stopLingering)
  }

  func streamReceived(_ bytes: Bytes) {
    delegate?.streamReceived(bytes)
    discardedCount? += bytes.count
    if discardedCount ?? 0 > Self.discardLimit { stopLingering() }
  }

  func streamEnded(trailers: Fields?) {
    hasPeerEnded = true
    delegate?.streamEnded(trailers: trailers)
    stopLingering()
  }

  func streamBecameWritable() {
    delegate?.streamBecameWritable()
  }

  func streamFailed(_ failure: StreamFailure) {
    hasPeerEnded = true
    delegate?.streamFailed(failure)
    stopLingering()
  }

  private func stopLingering() {
    guard discardedCount.take() != nil else { return }
    timer.cancel()
    lower.close()
  }
}
