import SallyportConfiguration
import SallyportPolicy
import SallyportTransport
import SallyportWire

/// One connection to the admin listener, from its handshake to its requests.
final class AdminConnection: RequestHandler, AlarmOwner {
  private let gateway: Gateway
  private var handshaking: TLSStream?
  private var http: (any IncomingConnection)?
  private var alarm: Alarm = Alarm()
  private var isDraining: Bool = false

  init(for gateway: Gateway) {
    self.gateway = gateway
  }

  var idleTimeout: Interval { gateway.deployment.configuration.timeouts.head }

  func start(on socket: Socket) {
    guard let profile = gateway.deployment.adminTLS else { return serve(socket, http2: false) }
    let tls = TLSStream(over: socket, on: gateway.loop)
    handshaking = tls
    alarm.set(after: gateway.deployment.configuration.timeouts.handshake, for: self, on: gateway.loop)
    tls.accept(with: profile) { [self] result in
      handshaking = nil
      alarm.cancel(on: gateway.loop)
      switch result {
      case .success(let session): serve(tls, http2: session.speaksHTTP2)
      case .failure(let failure):
        if failure.cause == .plaintext { socket.sendRefusalOfPlaintext(urlOf: "admin listener") }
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
    AdminRoute.serve(AdminCall(request, on: stream), from: gateway)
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
