package import SallyportWire

/// How long the gateway waits for each thing.
package struct Timeouts: Equatable, Sendable {
  /// The time for a device's TLS handshake.
  package var handshake: Interval = .seconds(10)
  /// The time from a client's full TLS handshake until its session can no longer be resumed.
  package var resumption: Interval = .seconds(7200)
  /// The time for a whole request head, and between requests on a connection that never authenticated.
  package var head: Interval = .seconds(30)
  /// The time between requests on a device's connection.
  package var keepAlive: Interval = .seconds(600)
  package var dns: Interval = .seconds(5)
  /// The time for connecting to a server, its TLS handshake included.
  package var connect: Interval = .seconds(10)
  /// The time from the end of a request to the head of its response.
  package var response: Interval = .seconds(60)
  /// The time for which a tunnel or body may move no byte.
  package var idle: Interval = .seconds(3600)
  /// The time between requests on a connection to a server.
  package var pool: Interval = .seconds(60)
  /// The time for which a stored push waits for a request.
  package var push: Interval = .seconds(30)
  /// The time before a cluster's member that failed is tried again.
  package var setAside: Interval = .seconds(10)
  /// The time that running transactions get after SIGTERM.
  package var drain: Interval = .seconds(30)

  package init() {}
}
