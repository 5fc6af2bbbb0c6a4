package import SallyportWire

/// How long the gateway waits for each thing.
package struct Timeouts: Equatable, Sendable {
  /// For a device's TLS handshake.
  package var handshake: Interval = .seconds(10)
  /// From a client's full TLS handshake until its session can no longer be resumed.
  package var resumption: Interval = .seconds(7200)
  /// For the whole of a request head, and between requests on a connection that never authenticated.
  package var head: Interval = .seconds(30)
  /// Between requests on a device's connection.
  package var keepAlive: Interval = .seconds(600)
  package var dns: Interval = .seconds(5)
  /// For a connection to a server, its TLS handshake included.
  package var connect: Interval = .seconds(10)
  /// From the end of a request to the head of its response.
  package var response: Interval = .seconds(60)
  /// For a tunnel or body in which no byte moves.
  package var idle: Interval = .seconds(3600)
  /// Between requests on a connection to a server.
  package var pool: Interval = .seconds(60)
  /// For a request that takes a stored push.
  package var push: Interval = .seconds(30)
  /// Before a cluster's member that failed is tried again.
  package var setAside: Interval = .seconds(10)
  /// For live transactions after SIGTERM.
  package var drain: Interval = .seconds(30)

  package init() {}
}

/// The bounds on what peers can make the gateway hold.
package struct Limits: Equatable, Sendable {
  /// Bytes in a request head, a response head or a set of trailers.
  package var headSize = 64 << 10
  /// Concurrent streams on a device's HTTP/2 connection.
  package var streams = 1024
  package var connections = 100_000
  package var connectionsPerAddress = 16384
  /// Connections that have not authenticated yet.
  package var unauthenticated = 8192
  package var unauthenticatedPerAddress = 1024
  /// Transfers whose receiver takes no more for now, for each worker.
  package var stalledPerIdentity = 4096
  /// Pooled connections without a request, for each worker.
  package var idleServerConnections = 1024
  /// Bytes of log lines that may wait for a slow destination.
  package var logBuffer = 16 << 20
  /// Records kept for the admin API.
  package var recentTransactions = 1000
  /// Bytes of all stored pushes together.
  package var pushStore = 64 << 20
  /// Bytes of one stored push.
  package var pushSize = 4 << 20
  package var tunnelsPerIdentity = 4096
  /// Refused activations from one address, a minute.
  package var failedActivations = 20
  /// Requests and tunnels a second; nil for no limit.
  package var requestRatePerIdentity: Int?
  /// Bytes a second, both directions together; nil for no limit.
  package var bandwidthPerIdentity: Int?

  package init() {}
}
