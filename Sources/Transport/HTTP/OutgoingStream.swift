package import SallyportMetrics
package import SallyportWire

/// An exchange with a server. Its request body is what the stream sends, and the response body what it receives.
package protocol OutgoingStream: Stream {
  var connectionDetails: ConnectionDetails { get }
  /// The server's chain. It is nil without TLS, and once the stream has left its connection.
  var verifiedServer: VerifiedServer? { get }
  /// The parent proxy's chain, which is nil in the same cases.
  var verifiedParent: VerifiedServer? { get }
  /// The sizes of the heads, and of the bodies with their framing. The caller counts the bodies' contents itself.
  var wireCounts: ByteCounts { get }

  var responseDelegate: (any ResponseDelegate)? { get set }

  /// Sends the head. `finish` ends the request, with or without a body. A pushed stream has had its request already.
  func request(_ head: RequestHead)
}

/// The receiver of an exchange's response heads and push promises.
package protocol ResponseDelegate: AnyObject {
  /// The first byte of the first head has arrived.
  func responseBegan()
  func received(_ head: consuming ResponseHead)
  /// The server will push a response to `promise`. The delegate owns `stream`, and gives it a delegate or closes it.
  func received(promise: consuming RequestHead, on stream: any OutgoingStream)
}

extension ResponseDelegate {
  package func received(promise: consuming RequestHead, on stream: any OutgoingStream) {
    stream.close()
  }
}
