import SallyportConfiguration
import SallyportPolicy
import SallyportProxy
import SallyportTransport
import SallyportWire

/// One connection to a service, from its handshake to its requests.
final class ServiceConnection: RequestHandler, TimerDelegate {
  private let gateway: any RunningGateway
  private let service: any Service.Type
  private var peer: ServicePeer
  /// The stream, while it waits for a PROXY header or a TLS handshake.
  private var handshaking: (any Stream)?
  private var http: (any IncomingConnection)?
  private var timer = Timer()
  private var isDraining = false

  init(to service: any Service.Type, from address: IPAddress, in gateway: any RunningGateway) {
    self.service = service
    peer = ServicePeer(address: address)
    self.gateway = gateway
  }

  var idleTimeout: Interval { gateway.snapshot.configuration.timeouts.head }

  /// Starts serving. A listed load balancer may begin with a PROXY header, but need not, since some send none with
  /// their health checks.
  func start(on socket: Socket) {
    guard gateway.snapshot.isLoadBalancer(peer.address) else { return startProtocol(on: socket) }
    handshaking = socket
    timer.set(after: gateway.snapshot.configuration.timeouts.handshake, for: self, on: gateway.loop)
    ProxyHeaderReader.read(from: socket, isRequired: false) { [self] result in
      handshaking = nil
      timer.cancel(on: gateway.loop)
      guard case .success(let (header, rest)) = result else { return socket.close() }
      peer.address = header?.source ?? peer.address
      startProtocol(on: socket)
      if !rest.isEmpty { socket.delegate?.streamReceived(rest.span) }
    }
  }

  private func startProtocol(on socket: Socket) {
    guard let profile = service.tls(in: gateway.serviceTLS) else { return serve(socket, http2: false) }
    let tls = TLSStream(over: socket, on: gateway.loop)
    handshaking = tls
    timer.set(after: gateway.snapshot.configuration.timeouts.handshake, for: self, on: gateway.loop)
    tls.accept(with: profile) { [self] result in
      handshaking = nil
      timer.cancel(on: gateway.loop)
      switch result {
      case .success(let session):
        peer.session = session
        serve(tls, http2: session.isHTTP2)
      case .failure(let failure):
        if failure.cause == .plaintext { socket.sendPlaintextRefusal(listenerName: "\(service.name) listener") }
        tls.finishAndClose()
      }
    }
  }

  func drain() {
    isDraining = true
    http?.drain()
  }

  func timerFired() {
    handshaking.take()?.close()
  }

  func handle(_ head: consuming RequestHead, on stream: any IncomingStream, since _: Instant) {
    let request = LocalRequest(head, on: stream, loop: gateway.loop)
    request.catchingErrors { () throws(LocalRequestError) in try service.serve(request, from: peer, gateway: gateway) }
  }

  func handle(_ fault: RequestFault, on stream: any IncomingStream, since _: Instant) {
    switch fault {
    case .malformed(let error):
      stream.sendResponse(ResponseHead(status: 400), to: nil, message: "The request \(error.rawValue).")
    case .timedOut:
      stream.sendResponse(ResponseHead(status: 408), to: nil, message: "The request did not arrive in time.")
    }
  }

  func connectionClosed() {
    http = nil
  }

  private func serve(_ stream: any Stream, http2: Bool) {
    http = stream.serve(http2: http2, with: self, limits: gateway.snapshot.incomingLimits, on: gateway.loop)
    if isDraining { http?.drain() }
  }
}
