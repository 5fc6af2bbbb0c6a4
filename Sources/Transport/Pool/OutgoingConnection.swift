import SallyportMetrics
import SallyportWire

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
  /// Closes a connection that is idle, and frees its descriptor without waiting for the server's close.
  func closeAtOnce()
}

/// The pool that owns a connection. It is told when the connection can take another request, and when it closes.
protocol OutgoingConnectionObserver: AnyObject {
  func connectionHasRoom(_ connection: HTTP1OutgoingConnection)
  func connectionHasRoom(_ connection: HTTP2OutgoingConnection)
  func connectionClosed(_ connection: any OutgoingConnection)
  /// A connection that had worked has given no answer to the request that was sent at this `turnTime`.
  func connectionWentSilent(at time: UInt64)
}

extension OutgoingConnectionObserver {
  func connectionWentSilent(at time: UInt64) {}
}

extension OutgoingConnection {
  /// How long a request on a connection that was already open may go unacknowledged by TCP. That covers three
  /// retransmissions. A firewall that has forgotten the connection drops them all.
  static var acknowledgementTimeout: Interval { .seconds(3) }
}
