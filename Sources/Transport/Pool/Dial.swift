package import SallyportMetrics
package import SallyportWire

/// An open connection to a server, before any HTTP is spoken on it.
package struct Link {
  package let stream: any Stream
  package var details: ConnectionDetails
  /// What lies under `stream`.
  let socket: Socket
}

package enum DialFailure: Error, Equatable, Sendable {
  case system(SystemError)
  case tls(HandshakeFailure)
  /// The server was expected to speak HTTP/2 and did not.
  case preface(StreamFailure)
}

/// Makes one connection along a route: TCP, then TLS if the route has it. Its owner keeps the time limit.
package final class Dial {
  package typealias Completion = (Result<Link, DialFailure>) -> Void

  package private(set) var dates: ConnectionDates = ConnectionDates()
  /// Known from the moment that TCP connects, for the record of a handshake that fails.
  package private(set) var details: ConnectionDetails?

  private let route: Route
  private let offer: TLSClientProfile.Offer
  private let loop: EventLoop
  private let race: AddressRace
  private var unfinished: (any Stream)?
  private var completion: Completion?

  package init(
    _ route: Route, at addresses: [SocketAddress], offer: TLSClientProfile.Offer = .current, on loop: EventLoop
  ) {
    self.route = route
    self.offer = offer
    self.loop = loop
    race = AddressRace(among: addresses, on: loop)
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

  package func cancel() {
    completion = nil
    race.cancel()
    unfinished.take()?.close()
  }

  private func connected(_ socket: Socket) {
    let link = Link(
      stream: socket, details: ConnectionDetails(local: socket.localAddress, remote: socket.remoteAddress),
      socket: socket)
    details = link.details
    guard let profile = route.tls else { return complete(.success(link)) }
    secure(link, with: profile)
  }

  private func secure(_ plain: Link, with profile: TLSClientProfile) {
    // RFC 9113 §9.2: HTTP/2 needs TLS 1.2.
    let protocols: [HTTPProtocol] =
      offer == .legacy || route.httpProtocol == .http1 ? [.http1] : route.httpProtocol == .h2 ? [.h2] : [.h2, .http1]
    let tls = TLSStream(over: plain.stream, on: loop)
    unfinished = tls
    dates.secureConnectionStartDate = .now
    tls.connect(to: route.server.host, with: profile, offer: offer, protocols: protocols) { [self] result in
      unfinished = nil
      switch result {
      case .success(let session):
        dates.secureConnectionEndDate = .now
        var link = Link(stream: tls, details: plain.details, socket: plain.socket)
        (link.details.tlsVersion, link.details.cipherSuite) = (session.version, session.cipherSuite.name)
        link.details.networkProtocolName = session.speaksHTTP2 || protocols == [.h2] ? .h2 : .http1
        complete(.success(link))
      case .failure(let failure):
        tls.finishAndClose()
        complete(.failure(.tls(failure)))
      }
    }
  }

  private func complete(_ result: Result<Link, DialFailure>) {
    if case .success(let link) = result { (dates.connectEndDate, details) = (.now, link.details) }
    completion.take()?(result)
  }
}
