import SallyportMetrics
import SallyportPolicy
import SallyportTransport
import SallyportWire

/// An `http://` or `https://` request that the gateway makes on a device's behalf.
final class ForwardedRequest: Transaction, ResponseDelegate {
  /// Interim responses are not flow-controlled, so together they get a budget in bytes, with a least charge for each.
  private static let interimBudget: Int = 256 << 10
  private static let leastInterimCharge: Int = 256

  private let deviceProtocol: HTTPProtocol
  private let route: Route
  /// Nil once the response has begun.
  @exclusivity(unchecked) private var replay: Replay?
  private var server: (any OutgoingStream)?
  /// How the handshake with current TLS versions failed, while old ones are tried.
  private var firstTLSFailure: Ending?
  private var awaitsSwitch: Bool
  /// Whether a server that has answered in full still wants the rest of the request.
  private var outlivesResponse: Bool = false
  private var interimBudget: Int = ForwardedRequest.interimBudget

  init(
    _ request: consuming RequestHead, _ permit: Permit, from caller: Caller, device: any IncomingStream,
    record: consuming TaskMetrics
  ) {
    let worker = caller.worker
    let isSecure = request.scheme == .https
    // The rule's `h2` speaks of TLS and its `h2c` of plaintext, so that one rule can serve both ports.
    let preferred = permit.rule.httpProtocol == (isSecure ? .h2c : .h2) ? nil : permit.rule.httpProtocol
    let shared = Route(
      to: permit.target, tls: isSecure ? worker.deployment.serverTLS : nil,
      httpProtocol: request.upgrade == nil ? preferred : .http1)
    route = caller.pinnedRoutes.route(for: request, by: permit.identity, along: shared, in: worker.pool)
    deviceProtocol = caller.httpProtocol
    awaitsSwitch = request.upgrade != nil
    request.prepareForServer(receivedOver: deviceProtocol)
    replay = Replay(request)
    super.init(permit, device: device, record: record, on: worker)
  }

  override func start() {
    super.start()
    attempt()
  }

  // MARK: The request

  private func attempt(offer: TLSClientProfile.Offer = .current) {
    if let need = replay?.need { attempt(need, along: route, offer: offer) }
  }

  override func attemptFailed(_ ending: Ending) {
    let mayBeTooNew = [.tlsProtocolBlocked, .tlsCipherBlocked, .tlsProtocolError].contains(ending.outcome)
    if let first = firstTLSFailure {
      // That the server has no old version either says less than how the current ones failed.
      end(ending.outcome == .tlsProtocolBlocked ? first : ending)
    } else if mayBeTooNew, route.tls?.hasLegacyOffer == true {
      firstTLSFailure = ending
      attempt(offer: .legacy)
    } else {
      end(ending)
    }
  }

  override func connected(to server: any OutgoingStream) {
    super.connected(to: server)
    guard let replay else { return }
    (self.server, firstTLSFailure) = (server, nil)
    server.request(replay.head, responseDelegate: self)
    if !awaitsSwitch {
      upload.connect(to: server)
      if !replay.body.isEmpty { upload.forward(replay.body.span) }
      if upload.isFinished { upload.finish(trailers: replay.trailers) }
    }
    if awaitsSwitch || upload.isFinished { attempt?.metrics.requestEndDate = .now }
    restartClock()
  }

  override func pipe(_ pipe: Pipe, received bytes: Bytes) {
    if pipe === upload { replay?.keep(bytes) }
    pipe.forward(bytes)
    restartClock()
  }

  override func pipe(_ pipe: Pipe, endedWith trailers: Fields?) {
    var trailers = trailers
    trailers?.removeGatewayFields()
    if pipe === upload {
      replay?.trailers = trailers
      if attempt?.metrics.requestEndDate == nil { attempt?.metrics.requestEndDate = .now }
    } else {
      attempt?.metrics.responseEndDate = .now
    }
    super.pipe(pipe, endedWith: trailers)
    if pipe === upload { restartClock() } else if !outlivesResponse { end(Ending(.ok)) }
  }

  override func pipe(_ pipe: Pipe, failedWith failure: StreamFailure) {
    let isReused = attempt?.metrics.isReusedConnection == true
    if pipe !== upload, replay?.allowsRetry(after: failure, onReusedConnection: isReused) == true { return attempt() }
    super.pipe(pipe, failedWith: failure)
  }

  // MARK: The response

  func responseBegan() {
    replay = nil
    attempt?.metrics.responseStartDate = .now
  }

  func received(_ head: consuming ResponseHead) {
    if let fault = fault(in: head) { return end(Ending(.httpProtocolError, cause: fault)) }
    head.prepareForDevice(receivedOver: attempt?.metrics.connection?.networkProtocolName, sentOver: deviceProtocol)
    if head.isInterim {
      device.respond(head)
    } else {
      respond(head)
      outlivesResponse = awaitsSwitch ? head.status == 101 : head.isSuccess
      if head.status == 101 { upload.connect(to: server) }
    }
    restartClock()
  }

  private func fault(in head: borrowing ResponseHead) -> String? {
    if head.isInterim { interimBudget -= max(Self.leastInterimCharge, head.fields.byteCount) }
    if interimBudget < 0 { return "the server sends interim responses without end" }
    if head.status == 407 { return "the server asked for proxy credentials" }
    // On HTTP/2, any 2xx would tell the device that the switch was made.
    return awaitsSwitch && deviceProtocol == .h2 && head.isSuccess ? "the server did not switch protocols" : nil
  }

  // MARK: Time

  /// Whether it is the server that keeps the device waiting for a head.
  private var isServersTurn: Bool {
    !hasResponded && (upload.isFinished || awaitsSwitch || server?.isWritable == false)
  }

  private func restartClock() {
    setAlarm(after: isServersTurn ? worker.timeouts.response : worker.timeouts.idle)
  }

  override func alarmRang() {
    end(Ending(isServersTurn ? .httpResponseTimeout : .idleTimeout))
  }

  override func complete(_ metrics: inout TransactionMetrics) {
    if let server = server.take() { metrics.counts = server.wireCounts }
    super.complete(&metrics)
  }
}
