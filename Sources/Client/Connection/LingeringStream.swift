import SallyportTransport
import SallyportWire

/// Keeps a tunnel open after `finish` and `close`, until the peer ends it too. Closing an HTTP/2 stream any earlier
/// resets it, which drops what is still queued here or at the gateway.
@Network final class LingeringStream: @Network Stream, @Network StreamDelegate {
  private static let patience: Interval = .seconds(30)
  /// A peer that sends this much more has not noticed the end.
  private static let discardLimit = 1 << 20

  var delegate: (any StreamDelegate)?

  private let lower: any Stream
  private let countdown = Countdown()
  private var hasFinished = false
  private var hasPeerEnded = false
  /// Set while it lingers.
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
    countdown.start(Self.patience, then: stopLingering)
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
    countdown.cancel()
    lower.close()
  }
}
