import SallyportMetrics

/// A connection to a server, in either version of HTTP.
protocol OutgoingConnection: AnyObject {
  var details: ConnectionDetails { get }
  var verifiedServer: VerifiedServer? { get }
  var verifiedParent: VerifiedServer? { get }
  var observer: (any OutgoingConnectionObserver)? { get set }

  /// Opens a stream. If the connection ends before the request has been made, the stream fails as `unprocessed`.
  func openStream() -> any OutgoingStream
  /// Closes the connection if it is idle.
  func retire()
}

/// The pool that owns a connection. It is told when the connection can take another request, and when it closes.
protocol OutgoingConnectionObserver: AnyObject {
  func connectionHasRoom(_ connection: HTTP1OutgoingConnection)
  func connectionHasRoom(_ connection: HTTP2OutgoingConnection)
  func connectionClosed(_ connection: any OutgoingConnection)
}
