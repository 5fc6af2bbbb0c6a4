package import SallyportWire

/// A stream that buffers what arrives until it has a delegate. A connection may get its owner some turns of the loop
/// after its handshake, and by then the peer may have sent something.
package final class BufferingStream: Stream, StreamDelegate, Flushable {
  private enum Event {
    case received([UInt8])
    case ended(Fields?)
    case failed(StreamFailure)
  }

  package var delegate: (any StreamDelegate)? {
    didSet { if buffered != nil, delegate != nil { loop.flushAtEndOfTurn(self) } }
  }

  private let lower: any Stream
  private let loop: EventLoop
  /// The buffered events, or nil once they have been delivered.
  private var buffered: [Event]? = []
  private var isPaused = false

  package init(_ lower: any Stream, on loop: EventLoop) {
    self.lower = lower
    self.loop = loop
    lower.delegate = self
  }

  package var isWritable: Bool { lower.isWritable }
  package var mayBeCutShort: Bool { lower.mayBeCutShort }
  package var bufferedBytes: Int { lower.bufferedBytes }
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
    buffered = nil
    delegate = nil
    lower.close()
  }

  package func flush() {
    guard let events = buffered.take() else { return }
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
    guard buffered != nil else {
      delegate?.streamReceived(bytes)
      return
    }
    buffered?.append(.received(Array(bytes)))
    lower.pauseReading()
  }

  package func streamEnded(trailers: Fields?) {
    if buffered == nil { delegate?.streamEnded(trailers: trailers) } else { buffered?.append(.ended(trailers)) }
  }

  package func streamFailed(_ failure: StreamFailure) {
    if buffered == nil { delegate?.streamFailed(failure) } else { buffered?.append(.failed(failure)) }
  }

  package func streamBecameWritable() {
    delegate?.streamBecameWritable()
  }
}
