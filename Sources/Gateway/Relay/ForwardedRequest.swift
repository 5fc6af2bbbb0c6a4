import SallyportMetrics
import SallyportPolicy
import SallyportTransport
import SallyportWire

/// An `http://` or `https://` request that the gateway makes on a device's behalf.
final class ForwardedRequest: Transaction, ResponseDelegate {
  /// Interim responses are not flow-controlled, so together they get a budget in bytes, with a least charge for each.
  private static let interimBudget = 256 << 10
  private static let leastInterimCharge = 256

  /// As it is sent to the server.
  let request: RequestHead

  private let deviceProtocol: HTTPProtocol
  private let awaitsSwitch: Bool
  private let reportsTiming: Bool
  private let reportsHTTP1Details: Bool
  /// Set until the body of a request that offers an upgrade has ended. That end is not yet the upload's.
  private var isSendingBodyBeforeSwitch: Bool
  /// Nil once the response has begun.
  @exclusivity(unchecked) private var replay: RetryBuffer? = RetryBuffer()
  /// What tells the server who is calling, in the present attempt.
  private var signOnField: (name: StaticString, value: String)?
  private var negotiation: KerberosNegotiation?
  private var server: (any OutgoingStream)?
  /// Whether a server that has answered in full still wants the rest of the request.
  private var outlivesResponse = false
  private var isTimingServer = false
  private var interimBudget: Int = ForwardedRequest.interimBudget

  init(
    _ request: consuming RequestHead, _ permit: consuming Permit, from caller: DownstreamSession,
    device: any IncomingStream,
    record: TaskRecord
  ) {
    deviceProtocol = caller.httpProtocol
    awaitsSwitch = request.upgrade != nil
    reportsTiming = request.asksForTiming
    reportsHTTP1Details = request.fields.restoreSpellings() && deviceProtocol == .h2
    isSendingBodyBeforeSwitch = awaitsSwitch && request.hasBody
    if permit.destination.isUpgraded { request.address(to: permit.destination.origin) }
    request.prepareForServer(receivedOver: deviceProtocol)
    self.request = request
    super.init(permit, device: device, record: record, on: caller.worker)
    if let pinned = caller.pinnedRoutes.route(for: self) { itinerary = newItinerary(along: pinned) }
  }

  var origin: Origin { permit.destination.origin }
  /// Whether its connection was authenticated by the caller's own NTLM or Negotiate. What a server pushes on such a
  /// connection is not for the user's other callers.
  var usesCallersLogin: Bool { itinerary?.route.owner != nil && permit.rule.signOn != .kerberos }
  private var hasRequestEnded: Bool { awaitsSwitch ? !isSendingBodyBeforeSwitch : upload.isFinished }

  func start() {
    begin()
    guard !awaitsSwitch || claimTunnel() else { return }
    if !awaitsSwitch, !request.hasBody { upload.finish(trailers: nil) }
    guard permit.rule.signOn != .assertion || signAssertion() else { return }
    if let stored = PushReader.claim(for: self) {
      metrics.resourceFetchType = .serverPush
      connected(to: stored, isReused: true)
    } else if let server = takeShortcut() {
      connected(to: server, isReused: true)
    } else {
      attempt()
    }
  }

  private func takeShortcut() -> (any OutgoingStream)? {
    guard itinerary == nil, !awaitsSwitch, let shortcut = permit.destination.shortcut,
      shortcut.expiry == .never || .now < shortcut.expiry
    else { return nil }
    return shortcut.connections.reuse(at: shortcut.addresses, canRepeat: request.isIdempotent)
  }

  override func found(_ shortcut: Destination.Shortcut) {
    guard itinerary?.isCommon == true, !awaitsSwitch else { return }
    var shortcut = shortcut
    shortcut.expiry = min(shortcut.expiry, worker.http1OnlyServers.expiry(of: origin.server) ?? .never)
    permit.destination.shortcut = shortcut
  }

  // MARK: Signing on

  /// Each attempt signs on anew: the permit may have changed, and a server takes a Kerberos token only once.
  override func prepareAttempt() {
    switch permit.rule.signOn {
    case .none: startAttempt()
    case .assertion: if signOnField != nil || signAssertion() { startAttempt() }
    case .kerberos: negotiate()
    }
  }

  override func dropPreparation() {
    signOnField = nil
    negotiation.take()?.cancel()
  }

  /// Ends the transaction if it can't.
  private func signAssertion() -> Bool {
    do {
      let assertion = try worker.assertions.assertion(of: permit.identity, for: origin, on: worker)
      signOnField = ("Sallyport-Assertion", assertion)
    } catch {
      end(error)
    }
    return signOnField != nil
  }

  private func negotiate() {
    do {
      let negotiation = try KerberosNegotiation(for: permit, on: worker)
      self.negotiation = negotiation
      negotiation.fetchTicket { [self] failure in
        if let failure { end(failure) } else { startAttempt() }
      }
    } catch {
      end(error)
    }
  }

  // MARK: The request

  override var route: Route {
    var route = worker.snapshot.routes.request(to: origin, under: permit.rule, switchesProtocols: awaitsSwitch)
    if worker.http1OnlyServers.expiry(of: origin.server) != nil { route.httpProtocol = .http1 }
    return route
  }

  override var need: Attempt.Need {
    .exchange(canRepeat: request.isIdempotent, mayReuse: replay?.mayReuseConnection ?? true)
  }

  override func connected(to server: any OutgoingStream, isReused: Bool) {
    super.connected(to: server, isReused: isReused)
    self.server = server
    server.responseDelegate = self
    guard let negotiation else { return sendRequest(to: server) }
    negotiation.makeToken(channelBinding: server.verifiedServer?.channelBinding) { [self] failure in
      if let failure { return end(failure) }
      signOnField = negotiation.authorization.map { ("Authorization", $0) }
      metrics.requestStartDate = .now
      sendRequest(to: server)
    }
  }

  private func sendRequest(to server: any OutgoingStream) {
    if let signOnField {
      var signed = request
      if negotiation != nil { signed.fields.remove(.authorization) }
      signed.fields.append(signOnField.name, signOnField.value)
      server.request(signed)
    } else {
      server.request(request)
    }
    if !awaitsSwitch || request.hasBody {
      upload.connect(to: server)
      if let body = replay?.body, !body.isEmpty { upload.forward(body.span) }
      if hasRequestEnded { server.finish(trailers: replay?.trailers) }
    }
    if hasRequestEnded { metrics.requestEndDate = .now }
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
      if metrics.requestEndDate == nil { metrics.requestEndDate = .now }
    } else {
      metrics.responseEndDate = .now
    }
    if pipe === upload, isSendingBodyBeforeSwitch {
      isSendingBodyBeforeSwitch = false
      server?.finish(trailers: trailers)
    } else {
      super.pipe(pipe, endedWith: trailers)
    }
    if pipe === upload { restartClock() } else if !outlivesResponse { end(successfulEnding) }
  }

  override func pipe(_ pipe: Pipe, failedWith failure: StreamFailure) {
    guard pipe !== upload, replay != nil else { return super.pipe(pipe, failedWith: failure) }
    let mayHelp = changeCourse(after: failure) && request.isIdempotent
    guard replay?.allowsRetry(after: failure, ifProcessed: mayHelp) == true else {
      return super.pipe(pipe, failedWith: failure)
    }
    attemptAgain()
  }

  /// Learns from a failure before any response, and says whether another attempt could fare better.
  private func changeCourse(after failure: StreamFailure) -> Bool {
    if case .requiresHTTP1 = failure {
      worker.http1OnlyServers.insert(origin.server)
      permit.destination.shortcut = nil
      itinerary?.fallBackToHTTP1()
      return true
    }
    // A connection that was new can't have been stale, so the fault is the member's.
    return metrics.isReusedConnection || itinerary?.leaveMember() == true
  }

  override var successfulEnding: Termination {
    guard server?.mayBeCutShort == true, metrics.status != 101 else { return super.successfulEnding }
    return Termination(.ok, cause: StreamFailure.mayBeCutShort)
  }

  // MARK: The response

  func responseBegan() {
    replay = nil
    metrics.responseStartDate = .now
  }

  func received(_ head: consuming ResponseHead) {
    if let objection = objection(to: head) { return end(objection) }
    negotiation?.conclude(with: &head)
    head.prepareForDevice(receivedOver: metrics.connection?.networkProtocolName, sentOver: deviceProtocol)
    if reportsHTTP1Details { head.appendHTTP1Details() }
    if head.isInterim {
      device.respond(head)
    } else {
      if reportsTiming {
        head.fields.append("Sallyport-Id", record.task.id.description)
        head.fields.append("Sallyport-Timing", metrics.timingField)
      }
      respond(head)
      outlivesResponse = head.status == 101 || (head.isSuccess && (!awaitsSwitch || isSendingBodyBeforeSwitch))
      // Without a switch, the body's end is the upload's.
      if head.status != 101 { isSendingBodyBeforeSwitch = false }
      if head.status == 101, !request.hasBody { upload.connect(to: server) }
    }
    restartClock()
  }

  func received(promise: consuming RequestHead, on stream: any OutgoingStream) {
    PushTransaction.receive(promise, on: stream, causedBy: self)
  }

  private func objection(to head: borrowing ResponseHead) -> Termination? {
    if head.isInterim { interimBudget -= max(Self.leastInterimCharge, head.fields.byteCount) }
    if interimBudget < 0 {
      return Termination(.httpProtocolError, cause: "the server sends interim responses without end")
    }
    if head.status == 407 {
      let isFromParent = route.parent != nil && !route.tunnelsThroughParent
      return isFromParent
        ? Termination(.refusedByParent(407))
        : Termination(.httpProtocolError, cause: "the server asked for proxy credentials")
    }
    // On HTTP/2, any 2xx would tell the device that the switch was made.
    guard awaitsSwitch, deviceProtocol == .h2, head.isSuccess else { return nil }
    return Termination(.httpProtocolError, cause: "the server did not switch protocols")
  }

  // MARK: Time

  /// Whether it is the server that keeps the device waiting for a head.
  private var isServersTurn: Bool {
    !hasResponded && (hasRequestEnded || server?.isWritable == false)
  }

  private func restartClock() {
    isTimingServer = isServersTurn
    setTimer(after: isTimingServer ? worker.timeouts.response : worker.timeouts.idle)
  }

  override func timerFired() {
    guard isTimingServer else { return end(Termination(.idleTimeout)) }
    // The server has caught up with the upload since, so it is the device that pauses.
    guard isServersTurn else { return restartClock() }
    itinerary?.leaveMember()
    end(Termination(.httpResponseTimeout))
  }

  // MARK: A new configuration

  override var verifiedServer: VerifiedServer? { server?.verifiedServer }
  override var verifiedParent: VerifiedServer? { server?.verifiedParent }

  /// The head was written for the old origin, so it can't be sent to another. One that is under way over TLS may end.
  override func carryOver(to renewed: borrowing Permit) throws(Termination) {
    // A ticket may travel only on a route that was pinned for its user.
    if renewed.rule.signOn == .kerberos, itinerary?.route.owner == nil || renewed.identity.user != permit.identity.user
    {
      guard server != nil else {
        throw Termination(.notAllowed, cause: "the request must now be signed on differently")
      }
      replay = nil
    }
    guard renewed.destination.origin != origin else { return }
    guard server != nil, metrics.connection?.tlsVersion != nil else {
      throw Termination(.plaintextRefused, cause: "the rule's tls has changed")
    }
    replay = nil
  }

  override func completeMetrics() {
    if let server = server.take() { metrics.counts = server.wireCounts }
    super.completeMetrics()
  }
}
