import SallyportMetrics

/// A connection to a server, in either version of HTTP.
protocol OutgoingConnection: AnyObject {
  var details: ConnectionDetails { get }
  var verifiedServer: VerifiedServer? { get }
  var verifiedParent: VerifiedServer? { get }
  var observer: (any OutgoingConnectionObserver)? { get set }

  /// If the connection ends before the caller has made its request, the stream fails as `unprocessed`.
  func openStream() -> any OutgoingStream
  /// Closes the connection if it is idle.
  func retire()
}

protocol OutgoingConnectionObserver: AnyObject {
  func connectionHasRoom(_ connection: HTTP1OutgoingConnection)
  func connectionHasRoom(_ connection: HTTP2OutgoingConnection)
  func connectionClosed(_ connection: any OutgoingConnection)
}
