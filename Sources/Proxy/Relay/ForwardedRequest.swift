import SallyportConfiguration
import SallyportDeviceProtocol
import SallyportMetrics
import SallyportPolicy
import SallyportTransport
import SallyportWire

/// An `http://` or `https://` request that the gateway makes on a device's behalf, with its retries.
///
/// Each attempt signs on, gets an exchange and sends the request. Another attempt may follow until the first byte of a
/// response has arrived.
final class ForwardedRequest: Transaction, LiveTask, PipeDelegate, ResponseDelegate, TimerDelegate {
  /// The bytes that all interim responses may take together. They are not flow-controlled, so they need a bound.
  private static let interimBudget = 256 << 10
  /// What one interim response costs at least.
  private static let leastInterimCharge = 256
  /// The memory that a request takes beside its head and body. It bounds the requests that one user can leave waiting.
  private static let overheadBytes = 2 << 10

  /// The head as it is sent to the server.
  let request: RequestHead

  private let clientProtocol: HTTPProtocol
  /// Whether the request offers to switch protocols.
  private let offersUpgrade: Bool
  /// Whether the client asked for the gateway's timings.
  private let reportsTiming: Bool
  /// Whether the client is an agent that needs the header case and reason phrase, which its protocol would lose.
  private let reportsHTTP1Details: Bool

  /// Whether a request that offers an upgrade has yet to end its body. That end is not yet the upload's.
  private var isSendingBodyBeforeSwitch: Bool
  /// The body so far, for as long as the request may be sent again.
  #if !DEBUG
    @exclusivity(unchecked)
  #endif
  var retryBuffer: RetryBuffer? = RetryBuffer()
  /// The header that tells the server who is calling, in the current attempt.
  private var signOnHeader: (name: StaticString, value: String)?
  private var negotiation: KerberosNegotiation?
  private(set) var server: (any OutgoingStream)?
  private(set) var isConnectionReused = false
  /// Whether a server that has answered in full still wants the rest of the request.
  private var outlivesResponse = false
  /// Whether the timer that is running is the response timeout, and not the idle timeout.
  private var isTimingServer = false
  private var interimBudget = ForwardedRequest.interimBudget

  init(
    _ request: consuming RequestHead, _ permit: consuming Permit, from session: ClientSession,
    downstream: any IncomingStream, record: TaskRecord, visitorsOrigin: OriginAlias?
  ) {
    clientProtocol = session.httpProtocol
    offersUpgrade = request.kind.switchesProtocols
    reportsTiming = request.has(.timing)
    reportsHTTP1Details = request.fields.restoreOriginalCase() && !clientProtocol.preservesHeaderCase
    isSendingBodyBeforeSwitch = offersUpgrade && request.hasBody
    let alias = request.address(to: permit.destination.target, from: visitorsOrigin)
    request.prepareForServer(receivedOver: clientProtocol)
    let owner = session.pinnedRoutes.owner(for: request, with: permit, in: session.worker.upstreams.pool)
    self.request = request
    super.init(permit, downstream: downstream, record: record, alias: alias, on: session.worker)

    guard let owner else { return }
    var pinned = route
    pinned.pin(to: owner)
    connector = UpstreamConnector(along: pinned, with: self.permit, upstreams: worker.upstreams)
  }

  /// Whether its connection was authenticated by the client's own NTLM or Negotiate. What a server pushes on such a
  /// connection is not for the user's other clients.
  var usesClientsLogin: Bool { connector?.route.owner != nil && permit.rule.signOn != .kerberos }

  /// The server whose HTTP/1.1 connection it occupies with a transfer. It is nil while it waits for the server's
  /// answer.
  var occupiedServer: Endpoint? {
    guard server != nil, !isWaitingForServer, metrics.connection?.networkProtocolName == .http1 else { return nil }
    return countedServer
  }

  /// The server against whose limit the current attempt counts.
  var countedServer: Endpoint { (connector?.route ?? route).countedServer }

  private var hasRequestEnded: Bool { offersUpgrade ? !isSendingBodyBeforeSwitch : upload.isFinished }

  var route: Route {
    let upstreams = worker.upstreams
    var route = upstreams.routes.request(to: permit.origin, under: permit.rule, switchesProtocols: offersUpgrade)
    if upstreams.http1OnlyServers.expiry(of: permit.origin.server) != nil { route.httpProtocol = .http1 }
    return route
  }

  /// Answers from a stored push or a cached pool if it can, and otherwise goes through the connector.
  func start() {
    begin(as: self)
    updateMemoryCharge()
    do throws(Termination) {
      if offersUpgrade {
        try claimTunnel()
      } else if !request.hasBody {
        upload.finish(trailers: nil)
      }
      if permit.rule.signOn == .assertion { try signAssertion() }
    } catch {
      return end(error)
    }

    if let stored = PushReader.claim(for: request, with: permit, in: worker.shared.pushStore, on: worker.loop) {
      metrics.resourceFetchType = .serverPush
      send(on: UpstreamExchange(stream: stored, isReused: true))
    } else if let stream = reuseCachedPool() {
      send(on: UpstreamExchange(stream: stream, isReused: true))
    } else {
      attempt()
    }
  }

  func end(_ termination: Termination) {
    guard isLive else { return }
    releaseAttempt()
    // The head has lost the header that asked for timings.
    finish(termination, refusingWith: hasResponded || reportsTiming ? .sentence : worker.refusalForm(for: request))
  }

  private func updateMemoryCharge() {
    memoryCharge.set(to: Self.overheadBytes + request.fields.byteCount + (retryBuffer?.body.capacity ?? 0))
  }

  // MARK: Attempts

  private func reuseCachedPool() -> (any OutgoingStream)? {
    guard connector == nil, !offersUpgrade, let cached = permit.destination.cachedPool,
      cached.expiry == .never || .now < cached.expiry
    else { return nil }
    return cached.connections.reuse(at: cached.addresses, canRepeat: request.isIdempotent)
  }

  /// Signs on and connects. Each attempt signs on anew: the permit may have changed, and a server takes a Kerberos
  /// token only once.
  private func attempt() {
    upload.connect(to: nil)
    do throws(Termination) {
      switch permit.rule.signOn {
      case .none: break
      case .assertion: if signOnHeader == nil { try signAssertion() }
      case .kerberos: return try fetchTicketAndConnect()
      }
      connect()
    } catch {
      end(error)
    }
  }

  func retry() {
    releaseAttempt()
    nextAttempt()
    attempt()
  }

  /// Lets go of what the current attempt has got or still waits for, and notes its bytes on the wire.
  private func releaseAttempt() {
    signOnHeader = nil
    negotiation.take()?.cancel()
    if let server = server.take() { metrics.counts = server.wireCounts }
  }

  private func signAssertion() throws(Termination) {
    let assertion = try worker.assertions.assertion(
      of: identity, for: permit.origin, keys: worker.signingKeys, settings: worker.snapshot.configuration.assertions)
    signOnHeader = (SallyportHeader.assertion.name, assertion)
  }

  private func fetchTicketAndConnect() throws(Termination) {
    let negotiation = try KerberosNegotiation(for: permit, tickets: worker.snapshot.tickets, on: worker.loop)
    self.negotiation = negotiation
    negotiation.fetchTicket { [self] failure in
      if let failure { end(failure) } else { connect() }
    }
  }

  private func connect() {
    let options = UpstreamConnector.ExchangeOptions(
      isRepeatable: request.isIdempotent, mayReuseConnection: retryBuffer?.mayReuseConnection ?? true,
      cachesPool: !offersUpgrade)
    connector(along: route).openExchange(options) { [self] result in
      switch result {
      case .connected(let exchange): send(on: exchange)
      case .tryAgain: retry()
      case .failed(let termination): end(termination)
      }
    }
  }

  // MARK: The request

  /// Sends the request. A Kerberos token comes first, since it is bound to the certificate that the server has shown.
  private func send(on exchange: UpstreamExchange) {
    let server = exchange.stream
    attach(exchange, for: self)
    self.server = server
    isConnectionReused = exchange.isReused
    server.responseDelegate = self
    guard let negotiation else { return sendRequest(to: server) }

    negotiation.makeToken(channelBinding: server.verifiedServer?.channelBinding) { [self] failure in
      if let failure { return end(failure) }
      signOnHeader = negotiation.authorization.map { ("Authorization", $0) }
      metrics.requestStartDate = .now
      sendRequest(to: server)
    }
  }

  private func sendRequest(to server: any OutgoingStream) {
    if let signOnHeader {
      var signed = request
      if negotiation != nil { signed.fields.remove(.authorization) }
      signed.fields.append(signOnHeader.name, signOnHeader.value)
      server.request(signed)
    } else {
      server.request(request)
    }
    // Without a body, nothing follows an offer to upgrade until the server agrees.
    if !offersUpgrade || request.hasBody {
      upload.connect(to: server)
      if let body = retryBuffer?.body, !body.isEmpty { upload.forward(body.span) }
      if hasRequestEnded { server.finish(trailers: retryBuffer?.trailers) }
    }
    if hasRequestEnded { metrics.requestEndDate = .now }
    restartTimer()
  }

  // MARK: Bodies

  func pipe(_ pipe: Pipe, received bytes: Bytes) {
    if pipe === upload, retryBuffer != nil {
      retryBuffer?.append(bytes)
      updateMemoryCharge()
    }
    pipe.forward(bytes)
    restartTimer()
  }

  func pipe(_ pipe: Pipe, endedWith trailers: Fields?) {
    var trailers = trailers
    trailers?.removeGatewayHeaders()
    if pipe === upload { return requestEnded(trailers: trailers) }

    metrics.responseEndDate = .now
    pipe.finish(trailers: trailers)
    if upload.isFinished || !outlivesResponse { end(success) }
  }

  func pipe(_ pipe: Pipe, failedWith failure: StreamFailure) {
    if pipe !== upload, mayRetry(after: failure) { return retry() }
    // Once the server has sent all that it had to send, either side may leave as it likes.
    end(download?.isFinished == true ? success : termination(for: failure, of: pipe))
  }

  private func requestEnded(trailers: Fields?) {
    retryBuffer?.trailers = trailers
    if metrics.requestEndDate == nil { metrics.requestEndDate = .now }
    if isSendingBodyBeforeSwitch {
      isSendingBodyBeforeSwitch = false
      server?.finish(trailers: trailers)
    } else {
      upload.finish(trailers: trailers)
      if download?.isFinished == true { return end(success) }
    }
    restartTimer()
  }

  /// The termination for a response that has been passed on in full.
  private var success: Termination {
    guard server?.mayBeCutShort == true, metrics.status != 101 else { return Termination(.ok) }
    return Termination(.ok, cause: StreamFailure.mayBeCutShort)
  }

  // MARK: The response's head

  func responseBegan() {
    retryBuffer = nil
    if request.hasBody { updateMemoryCharge() }
    metrics.responseStartDate = .now
  }

  func received(_ head: consuming ResponseHead) {
    if let rejection = rejection(of: head) { return end(rejection) }
    negotiation?.handleResponse(&head)
    head.prepareForClient(receivedOver: metrics.connection?.networkProtocolName, sentOver: clientProtocol)
    adaptToClientsOrigin(&head)
    if reportsHTTP1Details { head.appendHTTP1Details() }

    if head.isInterim {
      downstream.respond(head)
    } else {
      if reportsTiming {
        head.fields.append(.id, record.task.id.description)
        head.fields.append(.timing, metrics.timingHeader)
      }
      respond(head)
      let hasSwitched = head.status == 101
      outlivesResponse = hasSwitched || (head.isSuccess && (!offersUpgrade || isSendingBodyBeforeSwitch))
      // Without a switch, the body's end is the upload's.
      if !hasSwitched { isSendingBodyBeforeSwitch = false }
      if hasSwitched, !request.hasBody { upload.connect(to: server) }
    }
    restartTimer()
  }

  func received(promise: consuming RequestHead, on stream: any OutgoingStream) {
    PushTransaction.receive(promise, on: stream, causedBy: self)
  }

  /// Returns why a head must not reach the client, or nil if it may.
  private func rejection(of head: borrowing ResponseHead) -> Termination? {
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
    // After an extended CONNECT, any 2xx would tell the client that the switch was made.
    guard offersUpgrade, clientProtocol.supportsExtendedConnect, head.isSuccess else { return nil }
    return Termination(.httpProtocolError, cause: "the server did not switch protocols")
  }

  // MARK: Timeouts

  /// Whether it is the server, and not the client, that keeps the response's head from coming.
  private var isWaitingForServer: Bool {
    !hasResponded && (hasRequestEnded || server?.isWritable == false)
  }

  private func restartTimer() {
    isTimingServer = isWaitingForServer
    setTimer(after: isTimingServer ? worker.timeouts.response : worker.timeouts.idle, for: self)
  }

  /// Switches to the idle timeout once the server has caught up with the upload, since it is then the client's turn.
  func sinkBecameWritable() {
    if isTimingServer, !isWaitingForServer { restartTimer() }
  }

  func timerFired() {
    guard isTimingServer else { return end(Termination(.idleTimeout)) }
    // A server that can take more is not at fault, even if its stream has yet to report that.
    guard isWaitingForServer else { return restartTimer() }
    connector?.setMemberAside()
    end(Termination(.httpResponseTimeout))
  }
}
