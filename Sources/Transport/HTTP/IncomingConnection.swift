package import SallyportWire

/// Why a client's bytes are not a request.
package enum RequestFault: Equatable, Sendable {
  case malformed(MessageError)
  case timedOut
}

/// Serves the requests of one connection. It owns each stream that it is given.
package protocol RequestHandler: AnyObject {
  /// How long the connection may stay open without a request.
  var idleTimeout: Interval { get }
  /// The user in whose turn its requests are read when the loop is overloaded, if that is known.
  var user: String? { get }

  func handle(_ request: consuming RequestHead, on stream: any IncomingStream, since start: Instant)
  func handle(_ fault: RequestFault, on stream: any IncomingStream, since start: Instant)
  /// Called just before `connectionClosed` if the connection ends for abuse.
  func connectionWillClose(for abuse: AbuseReason)
  func connectionClosed()
}

/// A connection from a client, in either version of HTTP.
package protocol IncomingConnection: AnyObject {
  /// The memory that the buffers of the connection and of its exchanges hold.
  var bufferedBytes: Int { get }

  /// Tells the client to go elsewhere, serves what it had already sent, and closes.
  func drain()

  /// Returns how many of its exchanges hold bytes that the client or the server has not taken.
  /// - Parameter includingWaiting: Counts every open exchange.
  func stalledCount(includingWaiting: Bool) -> Int
}

extension RequestHandler {
  package var user: String? { nil }

  package func connectionWillClose(for abuse: AbuseReason) {}
}

extension IncomingConnection {
  /// How long a draining connection waits for a request that may be on its way, and that its client would not retry.
  static var drainGracePeriod: Interval { .milliseconds(750) }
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

extension Stream {
  /// Serves HTTP on this stream, which keeps the returned connection alive.
  package func serve(http2: Bool, with handler: any RequestHandler, limits: IncomingLimits, on loop: EventLoop)
    -> any IncomingConnection
  {
    http2
      ? HTTP2IncomingConnection(over: self, limits: limits, handler: handler, on: loop)
      : HTTP1IncomingConnection(over: self, limits: limits, handler: handler, on: loop)
  }
}
