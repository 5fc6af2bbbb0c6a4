package import SallyportWire

/// Bytes in both directions, with back-pressure: a socket, TLS over any other stream, or the bodies of one HTTP
/// exchange. A stream never calls its delegate from inside one of these methods, only from the loop.
package protocol Stream: AnyObject {
  var delegate: (any StreamDelegate)? { get set }

  /// When false, the sender should wait for `streamBecameWritable`. What it sends regardless is kept.
  var isWritable: Bool { get }

  /// Queues bytes, which leave by the end of the loop's turn.
  func send(_ bytes: Bytes)

  /// Ends this direction, after all that is queued. Trailers are dropped where the stream can't carry them.
  func finish(trailers: Fields?)

  /// An HTTP stream delivers nothing more until it is resumed. Other streams may still deliver what has been read.
  func pauseReading()
  func resumeReading()

  /// Lets go of the stream and its delegate; every owner must call this once, after a failure too. After `finish`,
  /// what is queued still arrives. Otherwise the peer can tell that it was cut off.
  func close()
}

package protocol StreamDelegate: AnyObject {
  func streamReceived(_ bytes: Bytes)
  /// The peer has finished its direction. Ours stays open.
  func streamEnded(trailers: Fields?)
  func streamBecameWritable()
  /// May follow `streamEnded`, when it is our direction that breaks.
  func streamFailed(_ failure: StreamFailure)
}

package enum StreamFailure: Error, Equatable, Sendable {
  /// The peer reset the connection or the stream.
  case reset
  /// The peer closed in the middle of a message, or before it.
  case closedEarly
  /// The peer says that it has not acted on the request, so any request may be sent again.
  case unprocessed
  case malformed(MessageError)
  case tls(String)
}

extension Stream {
  /// Closes without losing what is queued.
  package func finishAndClose() {
    finish(trailers: nil)
    close()
  }
}
