package import SallyportMetrics
package import SallyportWire

/// An exchange that a client began. Its request body is what the stream receives, and the response body what it sends.
package protocol IncomingStream: Stream {
  /// Any number of interim heads, then one final one. `finish` ends the response, with or without a body.
  func respond(_ head: ResponseHead)

  /// Promises the client a response to `request`, and gives the stream to send it on. Nil if it takes none now.
  func push(_ request: RequestHead) -> (any IncomingStream)?
}

/// An exchange with a server. Its request body is what the stream sends, and the response body what it receives.
package protocol OutgoingStream: Stream {
  var connectionDetails: ConnectionDetails { get }
  /// Nil without TLS, and once the stream has left its connection.
  var verifiedServer: VerifiedServer? { get }
  /// Likewise, for TLS to a parent proxy.
  var verifiedParent: VerifiedServer? { get }
  /// The heads, and the bodies with their framing. What the bodies hold is for the caller to count.
  var wireCounts: ByteCounts { get }

  var responseDelegate: (any ResponseDelegate)? { get set }

  /// `finish` ends the request, with or without a body. A pushed stream has had its request already.
  func request(_ head: RequestHead)
}

package protocol ResponseDelegate: AnyObject {
  /// The first byte of the first head has arrived.
  func responseBegan()
  func received(_ head: consuming ResponseHead)
  /// The server will push a response to `promise`. The delegate owns `stream`, and gives it a delegate or closes it.
  func received(promise: consuming RequestHead, on stream: any OutgoingStream)
}

/// Why a client's bytes are no request.
package enum RequestFault: Equatable, Sendable {
  case malformed(MessageError)
  case timedOut
}

/// Serves the requests of one connection. It owns each stream that it is given.
package protocol RequestHandler: AnyObject {
  /// How long the connection may stay open without a request.
  var idleTimeout: Interval { get }

  func handle(_ request: consuming RequestHead, on stream: any IncomingStream, since start: Instant)
  func handle(_ fault: RequestFault, on stream: any IncomingStream, since start: Instant)
  /// Comes just before `connectionClosed`.
  func connectionEnds(for abuse: AbuseReason)
  func connectionClosed()
}

/// A connection from a client, in either version of HTTP.
package protocol IncomingConnection: AnyObject {
  /// Tells the client to go elsewhere, serves what it had sent before it heard, and closes.
  func drain()

  /// How many of its exchanges hold bytes that the client or the server has not taken.
  /// - Parameter includingWaiting: Counts every open exchange.
  func stalledCount(includingWaiting: Bool) -> Int
}

extension RequestHandler {
  package func connectionEnds(for abuse: AbuseReason) {}
}

extension IncomingConnection {
  /// How long a draining connection waits for a request that may be on its way, and that its client would not retry.
  static var patienceWhileDraining: Interval { .milliseconds(750) }
}

/// The bounds on a connection from a client.
package struct IncomingLimits: Sendable {
  let headSize: Int
  let headTimeout: Interval
  let streams: Int

  package init(headSize: Int, headTimeout: Interval, streams: Int) {
    self.headSize = headSize
    self.headTimeout = headTimeout
    self.streams = streams
  }
}

extension ResponseDelegate {
  package func received(promise: consuming RequestHead, on stream: any OutgoingStream) {
    stream.close()
  }
}

extension IncomingStream {
  package func push(_ request: RequestHead) -> (any IncomingStream)? { nil }

  /// Sends a whole response, and closes the stream.
  package func answer(_ head: consuming ResponseHead, to method: Method?, type: String, body: Bytes) {
    head.addMissingDate()
    head.fields.append("Content-Type", type)
    head.fields.append("X-Content-Type-Options", "nosniff")
    head.contentLength = body.count
    head.hasBody = method != .head
    respond(head)
    if head.hasBody { send(body) }
    finishAndClose()
  }

  package func answer(_ head: consuming ResponseHead, to method: Method?, sentence: String) {
    let line = sentence + "\n"
    answer(head, to: method, type: "text/plain; charset=utf-8", body: line.utf8Span.span)
  }
}
