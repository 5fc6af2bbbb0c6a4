import SallyportConfiguration
import SallyportMetrics
import SallyportPolicy
import SallyportTransport
import SallyportWire

/// A connection from a device, until its handshake has shown who it is and which HTTP it speaks.
final class DownstreamConnection: TimerDelegate {
  private let worker: Worker
  private let socket: Socket
  /// The socket's, until a load balancer names its client.
  private var address: IPAddress
  private var dialledAddress: IPAddress?
  private var seat: ConnectionSlot?
  private var tls: TLSStream?
  private var http: (any IncomingConnection)?
  private var caller: DownstreamSession?
  private var timer = Timer()
  private var slot = -1
  private(set) var isDraining = false

  init(_ socket: Socket, on worker: Worker) {
    self.worker = worker
    self.socket = socket
    address = socket.remoteAddress.address
  }

  func start() {
    do { seat = try ConnectionSlot(for: self, on: worker) } catch { return refuse(over: error) }
    socket.onRelease = seat?.release
    slot = worker.connections.insert(self)
    timer.set(after: worker.timeouts.handshake, for: self, on: worker.loop)
    guard worker.snapshot.isLoadBalancer(address) else { return shakeHands(startingWith: []) }
    ProxyHeaderReader.read(from: socket, isRequired: true) { [self] result in
      switch result {
      case .success(let (header, rest)):
        address = header?.source ?? address
        dialledAddress = header?.destination
        shakeHands(startingWith: rest)
      case .failure(let failure): turnAway(failure)
      }
    }
  }

  func drain() {
    isDraining = true
    caller?.endWatches()
    if let http { http.drain() } else if caller == nil { timer.set(after: .seconds(1), for: self, on: worker.loop) }
  }

  /// Whom its certificate stands for.
  var identity: Identity? { caller?.certified }

  /// Who answers for what it holds.
  var firstUser: String? { identity?.user ?? caller?.tokenUser }

  /// One who may not pass has no reason to keep many requests open.
  var stalledCount: Int { http?.stalledCount(includingWaiting: caller?.isInGoodStanding != true) ?? 0 }

  func authenticated() {
    seat?.markAuthenticated()
  }

  func cutOff(for abuse: AbuseReason) {
    report(abuse)
    socket.cutOff()
  }

  func report(_ abuse: AbuseReason) {
    worker.recorder.counters.cutConnections[abuse.rawValue, default: 0] += 1
    worker.shared.diagnostics.logRateLimited("cut off a connection from \(address): \(abuse.rawValue)")
  }

  func reauthorize() {
    caller?.reauthorize()
  }

  func closed() {
    http = nil
    caller = nil
    timer.cancel(on: worker.loop)
    worker.connections.remove(at: slot)
  }

  func timerFired() {
    turnAway(HandshakeFailure(.timeout, "it took longer than timeouts.handshake"))
  }

  private func shakeHands(startingWith bytes: [UInt8]) {
    do { try seat?.attribute(to: address) } catch { return refuse(over: error) }
    let tls = TLSStream(over: socket, on: worker.loop)
    self.tls = tls
    tls.accept(with: worker.snapshot.deviceTLS) { result in
      switch result {
      case .success(let session): self.admit(session, over: tls)
      case .failure(let failure): self.turnAway(failure)
      }
    }
    if !bytes.isEmpty { tls.streamReceived(bytes.span) }
  }

  /// A device that has just activated on another node may be here before the news of that.
  private func admit(_ session: TLSSession, over tls: TLSStream) {
    guard let registryWriter = worker.shared.registryWriter, registryWriter.isShared, registryWriter.health.isGood,
      let certificate = session.client.flatMap(worker.authenticator.deviceCertificate),
      worker.shared.registryCache.device(certificate.id) == nil
    else { return serve(session, over: tls) }
    let held = BufferingStream(tls, on: worker.loop)
    registryWriter.catchUp(for: worker.loop) { [self] in
      // The handshake's time may have run out.
      if tls.delegate === held { serve(session, over: held) }
    }
  }

  private func serve(_ session: TLSSession, over stream: any Stream) {
    timer.cancel(on: worker.loop)
    worker.recorder.counters.handshakes[session.isResumed ? "resumed" : "new", default: 0] += 1
    let caller = DownstreamSession(
      on: self, address: address, httpProtocol: session.speaksHTTP2 ? .h2 : .http1,
      dialledHost: session.serverName ?? (dialledAddress ?? socket.localAddress?.address).map(Host.address),
      peer: session.client, worker: worker)
    self.caller = caller
    if session.client != nil { authenticated() }
    // The handshake may have begun under an earlier configuration.
    caller.reauthorize()
    http = stream.serve(
      http2: session.speaksHTTP2, with: caller, limits: worker.snapshot.incomingLimits, on: worker.loop)
    if isDraining { http?.drain() }
  }

  private func refuse(over limit: ConnectionQuota.Limit) {
    socket.close()
    closed()
    worker.recorder.counters.refusedConnections[limit.rawValue, default: 0] += 1
    let cause = limit == .descriptors ? "few descriptors are left" : "limits.\(limit.rawValue) is reached"
    worker.shared.diagnostics.logRateLimited("refused a connection from \(address): \(cause)")
  }

  private func turnAway(_ failure: HandshakeFailure) {
    if failure.cause == .plaintext { socket.sendRefusalOfPlaintext(urlOf: "proxy") }
    (tls as (any Stream)? ?? socket).finishAndClose()
    closed()
    worker.recorder.counters.handshakeFailures[failure.cause.rawValue, default: 0] += 1
    guard failure.cause != .probe else { return }
    worker.shared.diagnostics.logRateLimited("TLS handshake with \(address) failed: \(failure.detail)")
  }
}
