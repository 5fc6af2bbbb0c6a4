import SallyportCrypto
import SallyportPolicy
import SallyportTransport
import SallyportWire

/// What serves the requests of a `DownstreamConnection`.
protocol ListenerSession: RequestHandler {
  /// The identity that the connection's client certificate stands for.
  var certificateIdentity: Identity? { get }
  /// Whether the client has shown a credential, and that still counts.
  var isAuthorized: Bool { get }

  /// Checks again what the connection was accepted under, since the configuration, registry or time has changed.
  func reauthorize()
  /// Ends the responses that would never end by themselves, since the connection drains.
  func closeEventStreams()
}

/// A connection from a device, from its accept to its close.
///
/// It takes a slot, reads a load balancer's PROXY header, does the TLS handshake and has the client's certificate
/// verified. Then it hands its requests to a `DownstreamSession`, or to a `PublishedSession` if the handshake has
/// named a published host.
final class DownstreamConnection: TimerDelegate {
  /// How long a handshake that is under way may still take once the worker drains.
  private static let handshakeTimeoutWhileDraining: Interval = .seconds(1)

  private(set) var isDraining = false
  /// The user against whose shares the connection counts: that of its certificate, or of its first valid token.
  private(set) var user: String?

  let worker: Worker
  /// The client's address: the socket's peer, unless a load balancer names another.
  private(set) var address: IPAddress
  /// The terminated tunnels that it carries. They are drained with it, and their stalled transfers count as its own.
  var terminatedTunnels = SlotTable<TerminatedTunnel>()

  private let socket: Socket
  /// The address that a load balancer's client dialled.
  private var dialledAddress: IPAddress?
  private var slot: ConnectionSlot?
  /// Holds the client's hello while the certificate for its name is found.
  private var prefaceReader: PrefaceReader?
  private var tls: TLSStream?
  private var handshakeInput: HandshakeInput?
  private var http: (any IncomingConnection)?
  private var session: (any ListenerSession)?
  /// Limits the time from the accept to the start of HTTP.
  private var handshakeTimer = Timer()
  /// The connection's index in the worker's table of connections.
  private var index = -1
  private var isClosed = false
  /// The number of its refusals that were beyond `limits.refusals_per_address`.
  private var excessRefusals = 0

  init(_ socket: Socket, on worker: Worker) {
    self.worker = worker
    self.socket = socket
    address = socket.remoteAddress.address
  }

  /// The identity that its client certificate stands for.
  var identity: Identity? { session?.certificateIdentity }
  /// The registry's device that it comes from, with that device's address.
  var device: (id: String, address: IPAddress)? { identity?.device.map { ($0, address) } }
  var bufferedBytes: Int {
    http?.bufferedBytes ?? socket.bufferedBytes + (handshakeInput?.bufferedBytes ?? prefaceReader?.bufferedBytes ?? 0)
  }
  /// The number of its stalled transfers. A client that may not pass has no reason to keep requests open, so all of
  /// its requests count.
  var stalledCount: Int {
    let own = http?.stalledCount(includingWaiting: session?.isAuthorized != true) ?? 0
    return terminatedTunnels.members.reduce(own) { $0 + $1.stalledCount }
  }

  func start() {
    do {
      slot = try ConnectionSlot(for: self, on: worker)
    } catch {
      return refuse(over: error)
    }
    socket.onRelease = { [self] in
      slot?.release()
      leaveWorkerIfDone()
    }
    index = worker.connections.insert(self)
    handshakeTimer.set(after: worker.timeouts.handshake, for: self, on: worker.loop)
    guard worker.snapshot.isLoadBalancer(address) else { return admitClient(having: []) }

    ProxyHeaderReader.read(from: socket, isRequired: true) { [self] result in
      switch result {
      case .success(let (header, rest)):
        address = header?.source ?? address
        dialledAddress = header?.destination
        admitClient(having: rest)
      case .failure(let failure): handshakeFailed(failure)
      }
    }
  }

  /// Tells the client to go elsewhere, and closes when its requests are done.
  func drain() {
    guard !isClosed else { return }
    isDraining = true
    session?.closeEventStreams()
    for tunnel in terminatedTunnels.members { tunnel.drain() }
    if let http {
      http.drain()
    } else if session == nil {
      handshakeTimer.set(after: Self.handshakeTimeoutWhileDraining, for: self, on: worker.loop)
    }
  }

  func reauthorize() {
    session?.reauthorize()
  }

  /// Counts the connection against its user. If they have too many even when idle connections to servers have given
  /// way, it is reset.
  func markAuthenticated(as user: String?) {
    self.user = user
    slot?.markAuthenticated(as: user)
    guard slot?.isWithinShare == false else { return }
    worker.upstreams.pool.reclaimDescriptors { [self] in
      if slot?.isWithinShare == false { abort(for: .userShare) }
    }
  }

  /// Counts a refused request. Beyond the limit the client is told to close, and it is reset if it sends more than can
  /// have been on their way.
  func noteRefusal() {
    guard !worker.shared.connectionQuota.admitRefusal(of: user, at: address, within: worker.limits) else { return }
    excessRefusals += 1
    if excessRefusals == 1 {
      count(.refusals)
      drain()
    } else if excessRefusals == worker.limits.streams + 1 {
      resetSoon(as: .evicted)
    }
  }

  /// Resets the connection in the loop's next turn.
  func resetSoon(as failure: StreamFailure) {
    let abort = worker.loop.threadSafeCallback(socket.abort(as:))
    abort(failure)
  }

  /// Resets the connection at once, and counts why.
  func abort(for reason: AbuseReason) {
    guard slot?.isReleased == false else { return }
    count(reason)
    socket.abort(as: .evicted)
  }

  func count(_ reason: AbuseReason) {
    worker.recorder.counters.cutConnections[reason.rawValue, default: 0] += 1
    worker.shared.diagnostics.logRateLimited("cut off a connection from \(address): \(reason.rawValue)")
  }

  /// Lets go of all but the socket, which may linger.
  func didClose() {
    isClosed = true
    http = nil
    session = nil
    tls = nil
    prefaceReader.take()?.cancel()
    handshakeInput.take()?.detach()
    handshakeTimer.cancel(on: worker.loop)
    leaveWorkerIfDone()
  }

  /// A socket that lingers holds its slot and its buffer, so the worker keeps the connection until that has gone too.
  private func leaveWorkerIfDone() {
    guard isClosed, slot?.isReleased == true else { return }
    worker.connections.remove(at: index)
    index = -1
  }

  func timerFired() {
    handshakeFailed(HandshakeFailure(.timeout, "it took longer than timeouts.handshake"))
  }

  /// Counts the connection against its address, and starts the handshake. Where servers are published, the hello is read
  /// first, since its name decides the certificate.
  ///
  /// - Parameter bytes: What has been read already, after a PROXY header.
  private func admitClient(having bytes: [UInt8]) {
    do { try slot?.attribute(to: address, within: worker.limits) } catch { return refuse(over: error) }
    guard worker.snapshot.policy.accessList.hasPublishedServers else { return startHandshake(having: bytes) }

    let reader = PrefaceReader(of: socket, on: worker.loop, onPreface: chooseCertificate) { [self] hasSentBytes in
      handshakeFailed(HandshakeFailure(hasSentBytes ? .closed : .probe, "the peer left before the handshake began"))
    }
    prefaceReader = reader
    if !bytes.isEmpty { reader.streamReceived(bytes.span) }
  }

  /// Starts the handshake as the published server that the hello names, or else as the gateway.
  private func chooseCertificate(for preface: Preface) {
    guard case .tls(let name?) = preface, let host = Host(name),
      let rule = worker.snapshot.policy.accessList.publication(of: host)?.rule
    else { return startHandshake(having: prefaceReader.take()?.takeBytes() ?? []) }

    let requester = IPRange(ofHostAt: address).description
    worker.snapshot.terminationTLS.profile(of: host, under: rule, for: requester, on: worker.loop) { [self] result in
      guard prefaceReader != nil else { return }
      switch result {
      case .success(let profile): startHandshake(having: prefaceReader.take()?.takeBytes() ?? [], published: profile)
      case .failure(let termination): handshakeFailed(HandshakeFailure(.other, termination.cause ?? ""))
      }
    }
  }

  /// Starts TLS, whose steps wait for the worker's `HandshakeQueue`.
  ///
  /// - Parameters:
  ///   - bytes: What has been read already.
  ///   - published: The TLS settings of the published server that the client wants, if it wants one.
  private func startHandshake(having bytes: [UInt8], published: TLSServerProfile? = nil) {
    guard let slot else { return }
    let tls = TLSStream(over: socket, on: worker.loop)
    self.tls = tls
    let input = HandshakeInput(from: socket, to: tls, at: address, slot: slot, on: worker) { reason in
      switch reason {
      case .deviceLeft: self.handshakeFailed(HandshakeFailure(.closed, "the peer left before its turn came"))
      case .overShare: self.refuse(over: .unauthenticatedPerAddress)
      }
    }
    handshakeInput = input
    tls.accept(with: published ?? worker.snapshot.deviceTLS) { result in
      self.handshakeInput.take()?.detach()
      switch result {
      case .success(let negotiated) where published != nil:
        self.serve(tls, negotiated: negotiated, with: PublishedSession(on: self, negotiated: negotiated))
      case .success(let negotiated): self.verifyClient(of: negotiated, over: tls)
      case .failure(let failure): self.handshakeFailed(failure)
      }
    }
    if !bytes.isEmpty { input.streamReceived(bytes.span) }
  }

  /// Serves the connection once its certificate is accepted or rejected. While that is pending, its bytes wait.
  private func verifyClient(of negotiated: TLSSession, over tls: TLSStream) {
    let certificate = negotiated.client.map(worker.identities.certificate)
    let verification = certificate.map(worker.identities.verify)
    guard case .pending = verification else {
      return serve(tls, negotiated: negotiated, certificate: certificate, verification: verification)
    }

    let buffered = BufferingStream(tls, on: worker.loop)
    worker.shared.registry.catchUp(for: worker.loop) { [self] in
      // The handshake's time may have run out meanwhile.
      guard tls.delegate === buffered else { return }
      let certificate = negotiated.client.map(worker.identities.certificate)
      let verification = certificate.map(worker.identities.verify)
      serve(buffered, negotiated: negotiated, certificate: certificate, verification: verification)
    }
  }

  private func serve(
    _ stream: any Stream, negotiated: TLSSession, certificate: ClientCertificate?, verification: Verification?
  ) {
    let dialledHost = negotiated.serverName ?? (dialledAddress ?? socket.localAddress?.address).map(Host.address)
    let session = DownstreamSession(
      on: self, httpProtocol: negotiated.isHTTP2 ? .h2 : .http1, dialledHost: dialledHost, certificate: certificate)
    self.session = session
    if let verification {
      session.apply(verification)
      markAuthenticated(as: session.certificateIdentity?.user)
      if let (id, address) = device { worker.shared.registry.noteConnection(of: id, from: address) }
    }
    serve(stream, negotiated: negotiated, with: session)
  }

  private func serve(_ stream: any Stream, negotiated: TLSSession, with session: any ListenerSession) {
    handshakeTimer.cancel(on: worker.loop)
    worker.recorder.counters.handshakes[negotiated.isResumed ? "resumed" : "new", default: 0] += 1
    self.session = session
    http = stream.serve(
      http2: negotiated.isHTTP2, with: session, limits: worker.snapshot.incomingLimits, on: worker.loop)
    if isDraining { http?.drain() }
  }

  /// The stream to close, before HTTP has begun.
  private var closingStream: any Stream { tls ?? socket }

  private func refuse(over limit: ConnectionQuota.Limit) {
    closingStream.close()
    didClose()
    worker.recorder.counters.refusedConnections[limit.rawValue, default: 0] += 1
    let cause =
      switch limit {
      case .descriptors: "few descriptors are left"
      case .memory: "the process's memory has no room for more"
      default: "limits.\(limit.rawValue) is reached"
      }
    worker.shared.diagnostics.logRateLimited("refused a connection from \(address): \(cause)")
  }

  private func handshakeFailed(_ failure: HandshakeFailure) {
    if failure.cause == .plaintext { socket.sendPlaintextRefusal(listenerName: "proxy") }
    closingStream.finishAndClose()
    didClose()
    worker.recorder.counters.handshakeFailures[failure.cause.rawValue, default: 0] += 1
    guard failure.cause != .probe else { return }
    worker.shared.diagnostics.logRateLimited("TLS handshake with \(address) failed: \(failure.detail)")
  }
}
