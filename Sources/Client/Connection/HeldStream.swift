import SallyportTransport
import SallyportWire

/// Keeps what a stream delivers until it has a delegate. A task gets a new connection some turns of the loop after it
/// was made, and by then a peer that speaks first may have spoken.
final class HeldStream: Stream, StreamDelegate, Flushable {
  private enum Event {
    case received([UInt8])
    case ended(Fields?)
    case failed(StreamFailure)
  }

  var delegate: (any StreamDelegate)? {
    didSet { if held != nil, delegate != nil { loop.flushAtEndOfTurn(self) } }
  }

  private let lower: any Stream
  private let loop: EventLoop
  /// Nil once they have been delivered.
  private var held: [Event]? = []
  private var isPaused: Bool = false

  init(_ lower: any Stream, on loop: EventLoop) {
    (self.lower, self.loop) = (lower, loop)
    lower.delegate = self
  }

  var isWritable: Bool { lower.isWritable }
  func send(_ bytes: Bytes) { lower.send(bytes) }
  func finish(trailers: Fields?) { lower.finish(trailers: trailers) }

  func pauseReading() {
    isPaused = true
    lower.pauseReading()
  }

  func resumeReading() {
    isPaused = false
    lower.resumeReading()
  }

  func close() {
    (held, delegate) = (nil, nil)
    lower.close()
  }

  func flush() {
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

  func streamReceived(_ bytes: Bytes) {
    guard held != nil else { return delegate?.streamReceived(bytes) ?? () }
    held?.append(.received(Array(bytes)))
    lower.pauseReading()
  }

  func streamEnded(trailers: Fields?) {
    if held == nil { delegate?.streamEnded(trailers: trailers) } else { held?.append(.ended(trailers)) }
  }

  func streamFailed(_ failure: StreamFailure) {
    if held == nil { delegate?.streamFailed(failure) } else { held?.append(.failed(failure)) }
  }

  func streamBecameWritable() {
    delegate?.streamBecameWritable()
  }
}

extension Link {
  func held(on loop: EventLoop) -> Link {
    var link = self
    link.stream = HeldStream(stream, on: loop)
    return link
  }
}
