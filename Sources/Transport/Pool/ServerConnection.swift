import SallyportMetrics
package import SallyportWire

/// One HTTP connection, for an owner that keeps a pool of its own.
package final class ServerConnection: OutgoingConnectionObserver {
  /// Called when it gains room, and when it closes.
  package var onChange: (() -> Void)?
  package private(set) var isClosed = false
  /// The gateway that it leads to, or nil if it leads to a server.
  package let gateway: Endpoint?
  package let localAddress: IPAddress?

  private let socket: Socket?
  private let connection: any OutgoingConnection
  private let multiplexed: HTTP2OutgoingConnection?
  private var isIdle = true
  private var isRetired = false

  /// Starts HTTP on a connection. `onReady` is called once, and for HTTP/1.1 before this returns.
  package init(
    over established: EstablishedConnection, toGateway gateway: Endpoint?, limits: OutgoingLimits, on loop: EventLoop,
    onReady: @escaping (StreamFailure?) -> Void
  ) {
    self.gateway = gateway
    socket = established.socket
    localAddress = established.socket?.localAddress?.address
    var established = established
    established.details.networkProtocolName = established.details.networkProtocolName ?? .http1
    multiplexed =
      established.details.networkProtocolName == .http1
      ? nil : HTTP2OutgoingConnection(over: established, acceptsPushes: true, limits: limits, on: loop)
    // A proxy takes whole URLs as targets.
    let proxy = gateway == nil ? nil : ParentProxy(tls: nil, authorization: nil)
    connection = multiplexed ?? HTTP1OutgoingConnection(over: established, to: proxy, limits: limits, on: loop)
    connection.observer = self
    if let multiplexed { multiplexed.onReady = onReady } else { onReady(nil) }
  }

  package var verifiedServer: VerifiedServer? { connection.verifiedServer }
  package var isMultiplexed: Bool { multiplexed != nil }
  package var hasRoom: Bool { multiplexed?.hasRoom ?? (isIdle && !isClosed) }
  /// Nil for HTTP/1.1, which has no way to ask whether the peer is there.
  package var progress: ConnectionProgress? { multiplexed?.progress }

  /// Opens a stream, on which the caller must make its request at once.
  package func openStream() -> any OutgoingStream {
    isIdle = false
    return connection.openStream()
  }

  /// Closes it as soon as it is idle.
  package func retire() {
    isRetired = true
    connection.retire()
  }

  /// Sends a PING to an HTTP/2 peer. Its answer shows in `progress`.
  package func sendPing() {
    multiplexed?.sendPing()
  }

  /// Fails the connection with `peerLost` if nothing has come from the peer for that long.
  package func abort(ifSilentFor interval: Interval) {
    if let socket, socket.silence >= interval { socket.abort(as: .peerLost) }
  }

  /// Sends a PING to an HTTP/2 peer, and fails the connection with `peerLost` if the peer stays silent for `timeout`.
  package func checkLiveness(within timeout: Interval) {
    multiplexed?.checkLiveness(within: timeout)
  }

  func connectionHasRoom(_ connection: HTTP1OutgoingConnection) {
    isIdle = true
    if isRetired { connection.retire() } else { onChange?() }
  }

  func connectionHasRoom(_: HTTP2OutgoingConnection) {
    onChange?()
  }

  func connectionClosed(_: any OutgoingConnection) {
    isClosed = true
    onChange.take()?()
  }
}
