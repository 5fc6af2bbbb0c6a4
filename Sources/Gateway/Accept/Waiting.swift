import SallyportTransport
import SallyportWire

/// Keeps what a stream has read already, until somebody is ready for it.
final class Waiting: StreamDelegate {
  private let stream: any Stream
  private var bytes: [UInt8] = []
  private var hasEnded: Bool = false
  private var failure: StreamFailure?

  init(_ stream: any Stream) {
    self.stream = stream
    stream.delegate = self
    stream.pauseReading()
  }

  /// For when the stream has its next delegate.
  func handOver() {
    stream.resumeReading()
    if !bytes.isEmpty { stream.delegate?.streamReceived(bytes.span) }
    if hasEnded { stream.delegate?.streamEnded(trailers: nil) }
    if let failure { stream.delegate?.streamFailed(failure) }
  }

  func streamReceived(_ more: Bytes) { more.withUnsafeBufferPointer { bytes += $0 } }
  func streamEnded(trailers: Fields?) { hasEnded = true }
  func streamFailed(_ failure: StreamFailure) { self.failure = failure }
  func streamBecameWritable() {}
}
