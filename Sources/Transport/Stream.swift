package import SallyportWire

/// Bytes in both directions, with back-pressure: a socket, TLS over any other stream, or the bodies of one HTTP
/// exchange. A stream never calls its delegate from inside one of these methods, only from the loop.
package protocol Stream: AnyObject {
  var delegate: (any StreamDelegate)? { get set }

  /// Whether the stream has room. If not, the sender should wait for `streamBecameWritable`, though what it sends
  /// regardless is still queued.
  var isWritable: Bool { get }

  /// Whether the input has ended in a way that a cut connection would too: TLS without close_notify, or a body that
  /// only such an end delimits.
  var mayBeCutShort: Bool { get }

  /// The memory that its buffers hold, with those of the streams below that serve only this one.
  var bufferedBytes: Int { get }

  /// Queues bytes, which leave by the end of the loop's turn.
  func send(_ bytes: Bytes)

  /// Ends this direction, after all that is queued. Trailers are dropped where the stream can't carry them.
  func finish(trailers: Fields?)

  /// Stops delivery. An HTTP stream delivers nothing more until it is resumed, but others may still deliver what has
  /// already been read.
  func pauseReading()
  func resumeReading()

  /// Releases the stream and its delegate. Every owner must call this once, after a failure too. After `finish`, what
  /// is queued still arrives. Otherwise the peer can tell that the stream was aborted.
  func close()
}

/// The receiver of a stream's events.
package protocol StreamDelegate: AnyObject {
  func streamReceived(_ bytes: Bytes)
  /// The peer has finished its direction. Ours stays open. A request that has a body and offers an upgrade ends once with
  /// its body, and after a switch again with the new protocol's bytes; its sender likewise calls `finish` twice.
  func streamEnded(trailers: Fields?)
  func streamBecameWritable()
  /// The stream has broken. This may follow `streamEnded`, when it is our direction that breaks.
  func streamFailed(_ failure: StreamFailure)
  /// The peer has reset a socket, which is about to close. A delegate that has held bytes back can still act on them.
  func streamWillFail()
}

extension StreamDelegate {
  package func streamWillFail() {}
}

/// Why a stream broke.
package enum StreamFailure: Error, Equatable, Sendable {
  /// The peer reset the connection or the stream.
  case reset
  /// The peer closed in the middle of a message, or before it.
  case closedEarly
  /// The peer says that it has not acted on the request, so any request may be sent again.
  case unprocessed
  /// The server said HTTP_1_1_REQUIRED, as IIS does for Windows authentication and for client certificates.
  case requiresHTTP1(isUnprocessed: Bool)
  case malformed(MessageError)
  case tls(String)
  /// The peer has stopped answering, as when it has left the network or a firewall has forgotten the connection.
  case peerLost
  /// This process has closed the connection, to take back the memory or the descriptor that it held.
  case evicted
  /// This process has closed the connection, because it may no longer be open.
  case revoked

  /// The `cause` in the record of a response that is delivered although its stream `mayBeCutShort`.
  package static let mayBeCutShort =
    "the response may be cut short: it has no length, and TLS ended without close_notify"

  /// Whether the peer is known not to have acted on the request.
  package var isUnprocessed: Bool { self == .unprocessed || self == .requiresHTTP1(isUnprocessed: true) }
  /// Whether the peer closed or reset without saying why.
  package var isAbruptClose: Bool { self == .reset || self == .closedEarly }
}

extension Stream {
  package var mayBeCutShort: Bool { false }
  package var bufferedBytes: Int { 0 }

  /// Closes without losing what is queued.
  package func finishAndClose() {
    finish(trailers: nil)
    close()
  }
}
