import SallyportMetrics
package import SallyportWire

/// One connection that speaks HTTP, for an owner that keeps a pool of its own.
package final class ServerConnection: OutgoingConnectionObserver {
  /// Called when it gains room, and when it closes.
  package var onChange: (() -> Void)?
  package private(set) var isClosed = false
  /// The gateway that it leads to. Nil if it leads to a server.
  package let gateway: Endpoint?

  private let connection: any OutgoingConnection
  private let multiplexed: HTTP2OutgoingConnection?
  private var isIdle = true
  private var isRetired = false

  /// `onReady` is called once, for HTTP/1.1 before this returns.
  package init(
    over link: EstablishedConnection, toGateway gateway: Endpoint?, limits: OutgoingLimits, on loop: EventLoop,
    onReady: @escaping (StreamFailure?) -> Void
  ) {
    self.gateway = gateway
    var link = link
    link.details.networkProtocolName = link.details.networkProtocolName ?? .http1
    multiplexed =
      link.details.networkProtocolName == .http1
      ? nil : HTTP2OutgoingConnection(over: link, acceptsPushes: true, limits: limits, on: loop)
    // A proxy takes whole URLs as targets.
    let proxy = gateway == nil ? nil : ParentProxy(tls: nil, authorization: nil)
    connection = multiplexed ?? HTTP1OutgoingConnection(over: link, to: proxy, limits: limits, on: loop)
    connection.observer = self
    if let multiplexed { multiplexed.onReady = onReady } else { onReady(nil) }
  }

  package var verifiedServer: VerifiedServer? { connection.verifiedServer }
  package var isMultiplexed: Bool { multiplexed != nil }
  package var hasRoom: Bool { multiplexed?.hasRoom ?? (isIdle && !isClosed) }

  /// The caller must make its request at once.
  package func openStream() -> any OutgoingStream {
    isIdle = false
    return connection.openStream()
  }

  /// Closes it as soon as it is idle.
  package func retire() {
    isRetired = true
    connection.retire()
  }

  /// Asks an HTTP/2 peer for a sign of life. If it has left the last question open for `patience`, closes instead.
  package func probe(timeout patience: Interval) {
    multiplexed?.probe(patience: patience)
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
