import SallyportConfiguration
import SallyportPolicy
import SallyportTransport
import SallyportWire

/// One connection to a service, from its handshake to its requests.
final class ServiceConnection: RequestHandler, AlarmOwner {
  private let gateway: Gateway
  private let service: any Service.Type
  private var peer: ServicePeer
  /// The stream, while a PROXY header or a TLS handshake is awaited on it.
  private var handshaking: (any Stream)?
  private var http: (any IncomingConnection)?
  private var alarm: Alarm = Alarm()
  private var isDraining: Bool = false

  init(to service: any Service.Type, from address: IPAddress, in gateway: Gateway) {
    (self.service, peer, self.gateway) = (service, ServicePeer(address: address), gateway)
  }

  var idleTimeout: Interval { gateway.deployment.configuration.timeouts.head }

  /// A listed load balancer may start with a PROXY header. Some send one with their health checks, and others don't.
  func start(on socket: Socket) {
    guard gateway.deployment.isLoadBalancer(peer.address) else { return startProtocol(on: socket) }
    handshaking = socket
    alarm.set(after: gateway.deployment.configuration.timeouts.handshake, for: self, on: gateway.loop)
    ProxyHeaderReader.read(from: socket, isRequired: false) { [self] result in
      handshaking = nil
      alarm.cancel(on: gateway.loop)
      guard case .success(let (header, rest)) = result else { return socket.close() }
      peer.address = header?.source ?? peer.address
      startProtocol(on: socket)
      if !rest.isEmpty { socket.delegate?.streamReceived(rest.span) }
    }
  }

  private func startProtocol(on socket: Socket) {
    guard let profile = service.tls(in: gateway.deployment) else { return serve(socket, http2: false) }
    let tls = TLSStream(over: socket, on: gateway.loop)
    handshaking = tls
    alarm.set(after: gateway.deployment.configuration.timeouts.handshake, for: self, on: gateway.loop)
    tls.accept(with: profile) { [self] result in
      handshaking = nil
      alarm.cancel(on: gateway.loop)
      switch result {
      case .success(let session):
        peer.session = session
        serve(tls, http2: session.speaksHTTP2)
      case .failure(let failure):
        if failure.cause == .plaintext { socket.sendRefusalOfPlaintext(urlOf: "\(service.name) listener") }
        tls.finishAndClose()
      }
    }
  }

  func drain() {
    isDraining = true
    http?.drain()
  }

  func alarmRang() {
    handshaking.take()?.close()
  }

  func handle(_ request: consuming RequestHead, on stream: any IncomingStream, since _: Instant) {
    let call = Call(request, on: stream, loop: gateway.loop)
    call.answerFailure { () throws(CallError) in try service.serve(call, from: peer, gateway: gateway) }
  }

  func handle(_ fault: RequestFault, on stream: any IncomingStream, since _: Instant) {
    switch fault {
    case .malformed(let error):
      stream.answer(ResponseHead(status: 400), to: nil, sentence: "The request \(error.rawValue).")
    case .timedOut:
      stream.answer(ResponseHead(status: 408), to: nil, sentence: "The request did not arrive in time.")
    }
  }

  func connectionClosed() {
    http = nil
  }

  private func serve(_ stream: any Stream, http2: Bool) {
    http = stream.serve(http2: http2, with: self, limits: gateway.deployment.incomingLimits, on: gateway.loop)
    if isDraining { http?.drain() }
  }
}
