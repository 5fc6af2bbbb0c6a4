import SallyportMetrics
import SallyportPolicy
import SallyportTransport
import SallyportWire

/// A connection from a device, until its handshake has shown who it is and which HTTP it speaks.
final class DeviceConnection: AlarmOwner {
  private static let plaintextAnswer: String = {
    let sentence = "This port speaks TLS: give the proxy's URL as https://, not http://.\n"
    return "HTTP/1.1 400 Bad Request (the proxy URL must start with https://)\r\nContent-Type: text/plain\r\n"
      + "Content-Length: \(sentence.utf8.count)\r\nConnection: close\r\n\r\n\(sentence)"
  }()

  private let worker: Worker
  private let socket: Socket
  private let tls: TLSStream
  private var http: (any IncomingConnection)?
  private var alarm: Alarm = Alarm()
  private var slot: Int = -1
  private var isDraining: Bool = false

  init(_ socket: Socket, on worker: Worker) {
    self.worker = worker
    self.socket = socket
    tls = TLSStream(over: socket, on: worker.loop)
  }

  func start() {
    slot = worker.connections.insert(self)
    alarm.set(after: worker.timeouts.handshake, for: self, on: worker.loop)
    tls.accept(with: worker.deployment.deviceTLS) { result in
      self.alarm.cancel(on: self.worker.loop)
      switch result {
      case .success(let session): self.serve(session)
      case .failure(let failure): self.turnAway(failure)
      }
    }
  }

  func drain() {
    isDraining = true
    if let http { http.drain() } else { alarm.set(after: .seconds(1), for: self, on: worker.loop) }
  }

  func closed() {
    http = nil
    worker.connections.remove(at: slot)
  }

  func alarmRang() {
    turnAway(HandshakeFailure(.timeout, "it took longer than timeouts.handshake"))
  }

  private func serve(_ session: TLSSession) {
    let caller = Caller(
      on: self, address: socket.remoteAddress.address, httpProtocol: session.speaksHTTP2 ? .h2 : .http1,
      dialledHost: session.serverName ?? socket.localAddress.map { .address($0.address) },
      certified: session.client.map(worker.authenticator.identity), worker: worker)
    let limits = worker.deployment.incomingLimits
    http =
      session.speaksHTTP2
      ? HTTP2IncomingConnection(over: tls, limits: limits, handler: caller, on: worker.loop)
      : HTTP1IncomingConnection(over: tls, limits: limits, handler: caller, on: worker.loop)
    if isDraining { http?.drain() }
  }

  private func turnAway(_ failure: HandshakeFailure) {
    if failure.cause == .plaintext { socket.send(Self.plaintextAnswer.utf8Span.span) }
    tls.finishAndClose()
    closed()
    worker.recorder.counters.handshakeFailures[failure.cause.rawValue, default: 0] += 1
    guard failure.cause != .probe else { return }
    worker.shared.diagnostics.sayOfPeer("TLS handshake with \(socket.remoteAddress) failed: \(failure.detail)")
  }
}
