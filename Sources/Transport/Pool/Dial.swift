package import SallyportMetrics
package import SallyportWire

/// An open connection to a server, before any HTTP is sent on it.
package struct EstablishedConnection {
  package var stream: any Stream
  package var details: ConnectionDetails
  /// The socket under `stream`, or nil if that is shared with other streams.
  var socket: Socket?
  var verifiedServer: VerifiedServer?
  /// The parent proxy's chain, if the connection leads to or through a parent over TLS.
  package internal(set) var verifiedParent: VerifiedServer?
}

extension EstablishedConnection {
  /// Wraps a tunnel that is one stream of a multiplexed connection.
  package init(tunnel: any Stream, on connection: ConnectionDetails) {
    self.init(stream: tunnel, details: ConnectionDetails(local: connection.local, remote: connection.remote))
  }
}

/// Makes one connection along a route. The steps are TCP, TLS to a parent, a tunnel through that parent, and TLS to the
/// server, as far as the route has them. Its owner enforces the timeout.
package final class Dial {
  package typealias Completion = (Result<EstablishedConnection, DialFailure>) -> Void

  package private(set) var dates = ConnectionDates()
  /// The connection's details. They are known as soon as TCP connects, for the record of a handshake that fails.
  package private(set) var details: ConnectionDetails?

  private let route: Route
  private let offer: TLSClientProfile.VersionOffer
  private let limits: OutgoingLimits
  private let loop: EventLoop
  private let happyEyeballs: HappyEyeballs
  /// The stream of the step that is running, which must be closed if the dial fails or is cancelled.
  private var currentStream: (any Stream)?
  private var completion: Completion?
  /// The dial's lease, until a socket takes it over.
  private var lease: ConnectionLease?

  package init(
    _ route: Route, at addresses: [SocketAddress], offer: TLSClientProfile.VersionOffer, limits: OutgoingLimits,
    on loop: EventLoop
  ) {
    self.route = route
    self.offer = offer
    self.limits = limits
    self.loop = loop
    happyEyeballs = HappyEyeballs(among: addresses, on: loop)
  }

  /// Starts with the TCP connection. A failure may be reported before this returns.
  package func start(under lease: ConnectionLease? = nil, completion: @escaping Completion) {
    self.completion = completion
    self.lease = lease
    dates.connectStartDate = .now
    happyEyeballs.start { result in
      switch result {
      case .success(let socket): self.connected(socket)
      case .failure(let error): self.complete(.failure(.system(error)))
      }
    }
  }

  /// Starts from a connection that already leads to the server.
  package func start(over established: EstablishedConnection, completion: @escaping Completion) {
    self.completion = completion
    details = established.details
    reachedServer(over: established)
  }

  package func cancel() {
    completion = nil
    happyEyeballs.cancel()
    lease.take()?.release()
    currentStream.take()?.close()
  }

  private func connected(_ socket: Socket) {
    lease.take()?.attach(to: socket)
    let details = ConnectionDetails(local: socket.localAddress, remote: socket.remoteAddress)
    let established = EstablishedConnection(stream: socket, details: details, socket: socket)
    self.details = details
    guard let profile = route.parent?.tls else { return reachedHop(over: established) }
    secure(established, to: route.hop.host, with: profile, offer: .current, protocols: [.http1]) { secured in
      var established = secured
      established.verifiedParent = established.verifiedServer.take()
      self.reachedHop(over: established)
    }
  }

  private func reachedHop(over established: EstablishedConnection) {
    guard let parent = route.parent, route.tunnelsThroughParent else { return reachedServer(over: established) }
    // The record's TLS is the server's, so a handshake with the parent counts as connecting.
    dates.secureConnectionStartDate = nil
    dates.secureConnectionEndDate = nil
    currentStream = ParentTunnel.open(to: route.server, through: parent, over: established, limits: limits, on: loop) {
      [self] result in
      switch result {
      case .success(let stream):
        let details = ConnectionDetails(local: established.details.local, remote: established.details.remote)
        reachedServer(
          over: EstablishedConnection(
            stream: stream, details: details, socket: established.socket, verifiedParent: established.verifiedParent))
      case .failure(let failure): complete(.failure(failure))
      }
    }
  }

  private func reachedServer(over established: EstablishedConnection) {
    guard let profile = route.tls else { return complete(.success(established)) }
    let protocols = route.usesALPN ? alpnProtocols : []
    secure(established, to: route.server.host, with: profile, offer: offer, protocols: protocols) {
      self.complete(.success($0))
    }
  }

  private var alpnProtocols: [HTTPProtocol] {
    // RFC 9113 §9.2: HTTP/2 needs TLS 1.2.
    if offer == .legacy || route.httpProtocol == .http1 { return [.http1] }
    return route.httpProtocol == .h2 ? [.h2] : [.h2, .http1]
  }

  private func secure(
    _ plain: EstablishedConnection, to host: Host, with profile: TLSClientProfile, offer: TLSClientProfile.VersionOffer,
    protocols: [HTTPProtocol],
    then proceed: @escaping (EstablishedConnection) -> Void
  ) {
    let tls = TLSStream(over: plain.stream, on: loop)
    currentStream = tls
    dates.secureConnectionStartDate = .now
    tls.connect(to: host, with: profile, offer: offer, protocols: protocols) { [self] result in
      switch result {
      case .success(let session):
        dates.secureConnectionEndDate = .now
        var established = plain
        established.stream = tls
        established.details.tlsVersion = session.version
        established.details.cipherSuite = session.cipherSuite
        established.verifiedServer = profile.verifiedServer(of: session)
        let isHTTP2 = session.isHTTP2 || protocols == [.h2]
        established.details.networkProtocolName = protocols.isEmpty ? nil : (isHTTP2 ? .h2 : .http1)
        proceed(established)
      case .failure(let failure): complete(.failure(.tls(failure)))
      }
    }
  }

  private func complete(_ result: Result<EstablishedConnection, DialFailure>) {
    let stream = currentStream.take()
    lease.take()?.release()
    switch result {
    case .success(let established):
      dates.connectEndDate = .now
      details = established.details
    case .failure: stream?.finishAndClose()
    }
    completion.take()?(result)
  }
}
