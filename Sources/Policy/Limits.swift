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
  /// New connections from one address in a minute. A whole office behind one address may connect at once.
  package var handshakesPerAddress = 20000
  /// Refused requests in a minute from one user at one address, beyond which their connections are closed.
  package var refusalsPerAddress = 20000
  /// Bytes that the buffers of all transfers may hold; nil for a quarter of what the process may use.
  package var memory: Int?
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
  /// Refused activations from one address in a minute.
  package var failedActivations = 20
  /// Requests and tunnels a second; nil for no limit.
  package var requestRatePerIdentity: Int?
  /// Bytes a second, both directions together; nil for no limit.
  package var bandwidthPerIdentity: Int?

  package init() {}
}
