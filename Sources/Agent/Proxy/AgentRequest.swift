import SallyportClient
import SallyportDeviceProtocol
import SallyportPolicy
import SallyportTransport
import SallyportWire

/// One request or tunnel that the agent carries. Its caller and the server see what they would through the gateway alone.
@NetworkActor final class AgentRequest {
  private var request: RequestHead
  private let server: Endpoint
  private let stream: any IncomingStream
  private let caller: AsyncByteStream
  private let owner: ConnectionOwner
  private let agent: Agent
  private let job: Job
  private var hasResponded = false

  init(
    _ request: RequestHead, to server: Endpoint, from stream: any IncomingStream, of owner: ConnectionOwner,
    for agent: Agent
  ) {
    self.owner = owner
    self.request = request
    self.server = server
    self.stream = stream
    self.agent = agent
    caller = AsyncByteStream(stream)
    job = Job(isTunnel: request.method == .connect, in: agent.session)
    self.request.fields.remove(.proxyAuthorization)
    self.request.fields.remove(.sallyport)
  }

  private var router: RequestRouter { agent.session.router }

  func start() {
    // The gateway and the caller each have their own timeouts.
    job.stopTimeouts()
    caller.onFailure = { [job] in job.end(with: ClientError.cancelled) }
    Task {
      do {
        try await job.run { [self] in try await request.method == .connect ? tunnel() : forward() }
      } catch {
        if !hasResponded { refuse(for: ClientError(wrapping: error)) }
      }
      job.end()
      caller.close()
    }
  }

  func abort() {
    job.end(with: ClientError.cancelled)
    caller.close()
  }

  private func tunnel() async throws {
    let head = RequestHead(connectingTo: server)
    guard try await router.access.routeMode(to: server, since: .now) != .direct else {
      let byteStream = try await job.openTunnel(to: server)
      respond(ResponseHead(status: 200, reason: "Connection established"))
      return try await job.relay(between: caller, and: byteStream)
    }
    // The router's `openStream` would turn a refusal into an error, but the caller must get the refusal whole.
    let gatewayClient = router.access.gatewayClient
    let exchange = try await gatewayClient.send(isRepeatable: true) { try await gatewayClient.start(head) }
    job.atEnd(exchange.close)
    let response = translate(try await exchange.response(), of: exchange, isFromGateway: true)
    respond(response)
    try await response.isSuccess ? job.relay(between: caller, and: exchange) : exchange.copy(into: caller)
  }

  private func forward() async throws {
    let origin = Origin(scheme: request.scheme ?? .http, server: server)
    guard try await mayForward(to: origin) else {
      hasResponded = true
      return stream.sendResponse(.optionsResponse, to: .options, type: "text/plain", body: Bytes())
    }
    var isForwarded = false
    var upload: RelayTask?
    caller.keepHistory(true)
    let gatewayClient = router.access.gatewayClient
    let exchange = try await gatewayClient.send(isRepeatable: request.isIdempotent, bodyFrom: caller) { [self] in
      upload?.cancel()
      caller.rewind()
      let attempt = job.newAttempt(request)
      attempt.asksForTiming = false
      let exchange = try await router.start(request, to: origin, for: owner, recordingIn: attempt)
      job.atEnd(exchange.close)
      isForwarded = attempt.isForwarded
      exchange.onInterim = { [self, isForwarded] in forward(interim: $0, isFromGateway: isForwarded) }
      if request.hasBody { upload = job.startCopying(caller, into: exchange) }
      return exchange
    }
    caller.keepHistory(false)
    var response = translate(try await exchange.response(), of: exchange, isFromGateway: isForwarded)
    if !isForwarded {
      response.addMissingDate()
      response.addProxySupportHeader()
    }
    guard response.status != 101 else { return try await switchProtocols(with: response, on: exchange, after: upload) }
    respond(response)
    try await exchange.copy(into: caller)
    // A server that has agreed may still want the rest of the body.
    if response.isSuccess { try await upload?.waitForEnd() }
  }

  /// Counts the hop in `Max-Forwards`, unless the gateway forwards the request and so does that itself.
  private func mayForward(to origin: Origin) async throws -> Bool {
    guard request.fields.contains(.maxForwards) else { return true }
    return try await router.access.routeMode(to: server, since: .now).isForwarded(origin)
      || request.decrementMaxForwards()
  }

  private func forward(interim head: ResponseHead, isFromGateway: Bool) {
    var head = head
    if isFromGateway { head.restoreHTTP1Details() }
    if stream.isWritable { stream.respond(head) }
  }

  private func switchProtocols(with response: ResponseHead, on exchange: ClientExchange, after body: RelayTask?)
    async throws
  {
    if let body {
      try await body.waitForEnd()
      caller.reopenAfterSwitch()
    }
    respond(response)
    try await job.relay(between: caller, and: exchange)
  }

  /// Returns the head that a proxy which speaks HTTP/1.1 would have sent.
  private func translate(_ head: ResponseHead, of exchange: ClientExchange, isFromGateway: Bool) -> ResponseHead {
    var head = head
    let outcome = isFromGateway ? exchange.gatewayOutcome : nil
    if isFromGateway {
      head.restoreHTTP1Details()
      let isRejected = head.status == 407
      agent.report(
        gatewayError: isRejected ? ClientError(.unauthenticated, "the gateway does not take the credential") : nil)
    }
    if head.status == 407 {
      head.status = ResponseHead.status(forwarding: 407)
      head.reasonRange = 0..<0
    }
    head.fields.remove(.proxyAuthenticate)
    if let outcome { head.setReason(naming: outcome) }
    return head
  }

  private func respond(_ head: ResponseHead) {
    hasResponded = true
    stream.respond(head)
  }

  private func refuse(for error: ClientError) {
    if caller.failure?.code == .httpProtocolError {
      return AgentRefusal(.malformed(.chunk)).send(on: stream, answering: request.method)
    }
    guard error.code != .cancelled else { return }
    if [.gatewayUnreachable, .gatewayUntrusted, .unauthenticated, .badRequest].contains(error.code) {
      agent.report(gatewayError: error)
    }
    AgentRefusal(error, unlockAdvice: agent.unlockAdvice()).send(on: stream, answering: request.method)
  }
}

extension ResponseHead {
  /// Restores the spelling and the reason phrase that the gateway has sent along over HTTP/2.
  fileprivate mutating func restoreHTTP1Details() {
    guard fields.restoreOriginalCase() else { return }
    reasonRange = fields.valueRange(of: .reason) ?? reasonRange
    fields.remove(.sallyport)
  }
}
