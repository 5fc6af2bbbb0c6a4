package import SallyportWire

/// Keeps what a stream delivers until it has a delegate. A connection may get its owner some turns of the loop after
/// its handshake, and by then the peer may have spoken.
package final class BufferingStream: Stream, StreamDelegate, Flushable {
  private enum Event {
    case received([UInt8])
    case ended(Fields?)
    case failed(StreamFailure)
  }

  package var delegate: (any StreamDelegate)? {
    didSet { if held != nil, delegate != nil { loop.flushAtEndOfTurn(self) } }
  }

  private let lower: any Stream
  private let loop: EventLoop
  /// Nil once they have been delivered.
  private var held: [Event]? = []
  private var isPaused = false

  package init(_ lower: any Stream, on loop: EventLoop) {
    self.lower = lower
    self.loop = loop
    lower.delegate = self
  }

  package var isWritable: Bool { lower.isWritable }
  package var mayBeCutShort: Bool { lower.mayBeCutShort }
  package func send(_ bytes: Bytes) { lower.send(bytes) }
  package func finish(trailers: Fields?) { lower.finish(trailers: trailers) }

  package func pauseReading() {
    isPaused = true
    lower.pauseReading()
  }

  package func resumeReading() {
    isPaused = false
    lower.resumeReading()
  }

  package func close() {
    held = nil
    delegate = nil
    lower.close()
  }

  package func flush() {
    guard let events = held.take() else { return }
    for event in events {
      switch event {
      case .received(let bytes): streamReceived(bytes.span)
      case .ended(let trailers): streamEnded(trailers: trailers)
      case .failed(let failure): streamFailed(failure)
      }
    }
    if !isPaused, delegate != nil { lower.resumeReading() }
  }

  package func streamReceived(_ bytes: Bytes) {
    guard held != nil else { return delegate?.streamReceived(bytes) ?? () }
    held?.append(.received(Array(bytes)))
    lower.pauseReading()
  }

  package func streamEnded(trailers: Fields?) {
    if held == nil { delegate?.streamEnded(trailers: trailers) } else { held?.append(.ended(trailers)) }
  }

  package func streamFailed(_ failure: StreamFailure) {
    if held == nil { delegate?.streamFailed(failure) } else { held?.append(.failed(failure)) }
  }

  package func streamBecameWritable() {
    delegate?.streamBecameWritable()
  }
}
