package import SallyportMetrics
package import SallyportWire

/// An open connection to a server, before any HTTP is spoken on it.
package struct EstablishedConnection {
  package var stream: any Stream
  package var details: ConnectionDetails
  /// What lies under `stream`, unless it shares that with others.
  var socket: Socket?
  var verifiedServer: VerifiedServer?
  /// Set if the link leads to or through a parent proxy over TLS.
  package internal(set) var verifiedParent: VerifiedServer?
}

extension EstablishedConnection {
  /// A tunnel on a connection that carries many.
  package init(tunnel: any Stream, on connection: ConnectionDetails) {
    self.init(stream: tunnel, details: ConnectionDetails(local: connection.local, remote: connection.remote))
  }
}

/// Makes one connection along a route: TCP, then whichever it has of TLS to a parent, a tunnel through that, and TLS to
/// the server. Its owner keeps the time limit.
package final class Dial {
  package typealias Completion = (Result<EstablishedConnection, DialFailure>) -> Void

  package private(set) var dates = ConnectionDates()
  /// Known from the moment that TCP connects, for the record of a handshake that fails.
  package private(set) var details: ConnectionDetails?

  private let route: Route
  private let offer: TLSClientProfile.Offer
  private let limits: OutgoingLimits
  private let loop: EventLoop
  private let race: HappyEyeballs
  private var unfinished: (any Stream)?
  private var completion: Completion?

  package init(
    _ route: Route, at addresses: [SocketAddress], offer: TLSClientProfile.Offer, limits: OutgoingLimits,
    on loop: EventLoop
  ) {
    self.route = route
    self.offer = offer
    self.limits = limits
    self.loop = loop
    race = HappyEyeballs(among: addresses, on: loop)
  }

  /// A failure may be reported before this returns.
  package func start(completion: @escaping Completion) {
    self.completion = completion
    dates.connectStartDate = .now
    race.start { result in
      switch result {
      case .success(let socket): self.connected(socket)
      case .failure(let error): self.complete(.failure(.system(error)))
      }
    }
  }

  /// Goes on from a link that already leads to the server.
  package func start(over link: EstablishedConnection, completion: @escaping Completion) {
    self.completion = completion
    details = link.details
    reachedServer(over: link)
  }

  package func cancel() {
    completion = nil
    race.cancel()
    unfinished.take()?.close()
  }

  private func connected(_ socket: Socket) {
    let details = ConnectionDetails(local: socket.localAddress, remote: socket.remoteAddress)
    let link = EstablishedConnection(stream: socket, details: details, socket: socket)
    self.details = details
    guard let profile = route.parent?.tls else { return reachedHop(over: link) }
    secure(link, to: route.hop.host, with: profile, offer: .current, protocols: [.http1]) { secured in
      var link = secured
      link.verifiedParent = link.verifiedServer.take()
      self.reachedHop(over: link)
    }
  }

  private func reachedHop(over link: EstablishedConnection) {
    guard let parent = route.parent, route.tunnelsThroughParent else { return reachedServer(over: link) }
    // The record's TLS is the server's, so a handshake with the parent counts as connecting.
    dates.secureConnectionStartDate = nil
    dates.secureConnectionEndDate = nil
    unfinished = ParentTunnel.open(to: route.server, through: parent, over: link, limits: limits, on: loop) {
      [self] result in
      switch result {
      case .success(let stream):
        let details = ConnectionDetails(local: link.details.local, remote: link.details.remote)
        reachedServer(
          over: EstablishedConnection(
            stream: stream, details: details, socket: link.socket, verifiedParent: link.verifiedParent))
      case .failure(let failure): complete(.failure(failure))
      }
    }
  }

  private func reachedServer(over link: EstablishedConnection) {
    guard let profile = route.tls else { return complete(.success(link)) }
    // RFC 9113 §9.2: HTTP/2 needs TLS 1.2.
    let protocols: [HTTPProtocol] =
      offer == .legacy || route.httpProtocol == .http1 ? [.http1] : route.httpProtocol == .h2 ? [.h2] : [.h2, .http1]
    secure(link, to: route.server.host, with: profile, offer: offer, protocols: route.namesProtocols ? protocols : []) {
      self.complete(.success($0))
    }
  }

  private func secure(
    _ plain: EstablishedConnection, to host: Host, with profile: TLSClientProfile, offer: TLSClientProfile.Offer,
    protocols: [HTTPProtocol],
    then proceed: @escaping (EstablishedConnection) -> Void
  ) {
    let tls = TLSStream(over: plain.stream, on: loop)
    unfinished = tls
    dates.secureConnectionStartDate = .now
    tls.connect(to: host, with: profile, offer: offer, protocols: protocols) { [self] result in
      switch result {
      case .success(let session):
        dates.secureConnectionEndDate = .now
        var link = plain
        link.stream = tls
        link.details.tlsVersion = session.version
        link.details.cipherSuite = session.cipherSuite
        link.verifiedServer = profile.verifiedServer(of: session)
        link.details.networkProtocolName =
          protocols.isEmpty ? nil : session.speaksHTTP2 || protocols == [.h2] ? .h2 : .http1
        proceed(link)
      case .failure(let failure): complete(.failure(.tls(failure)))
      }
    }
  }

  private func complete(_ result: Result<EstablishedConnection, DialFailure>) {
    let stream = unfinished.take()
    switch result {
    case .success(let link):
      dates.connectEndDate = .now
      details = link.details
    case .failure: stream?.finishAndClose()
    }
    completion.take()?(result)
  }
}
