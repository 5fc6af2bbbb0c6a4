import SallyportPolicy
import SallyportTransport
import SallyportWire

/// One request or tunnel that the agent carries. Its caller and the server see what they would through the gateway alone.
@Network final class Errand {
  private var request: RequestHead
  private let server: Endpoint
  private let stream: any IncomingStream
  private let caller: Conduit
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
    caller = Conduit(stream)
    job = Job(isTunnel: request.method == .connect, in: agent.session)
    self.request.fields.remove(.proxyAuthorization)
    self.request.fields.remove(.sallyport)
  }

  private var router: Router { agent.session.router }

  func start() {
    // The gateway and the caller each keep their own time.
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
    guard try await router.access.way(to: server, since: .now) != .direct else {
      let conduit = try await router.conduit(to: server, isSecure: false, noting: job.newAttempt(head))
      job.atEnd(conduit.close)
      respond(ResponseHead(status: 200, reason: "Connection established"))
      return try await job.relay(between: caller, and: conduit)
    }
    // Not the router's conduit, which would make an error of a refusal that is to be passed on whole.
    let uplink = router.access.uplink
    let exchange = try await uplink.answer(toRepeatable: true) { try await uplink.start(head) }
    job.atEnd(exchange.close)
    let response = translate(try await exchange.response(), of: exchange, isFromGateway: true)
    respond(response)
    try await response.isSuccess ? job.relay(between: caller, and: exchange) : exchange.pour(into: caller)
  }

  private func forward() async throws {
    let origin = Origin(scheme: request.scheme ?? .http, server: server)
    guard try await mayForward(to: origin) else {
      hasResponded = true
      return stream.answer(.toOptions, to: .options, type: "text/plain", body: Bytes())
    }
    var isForwarded = false
    var upload: Transfer?
    caller.keepHistory(true)
    let uplink = router.access.uplink
    let exchange = try await uplink.answer(toRepeatable: request.isIdempotent, bodyFrom: caller) { [self] in
      upload?.cancel()
      caller.rewind()
      let attempt = job.newAttempt(request)
      attempt.asksForTiming = false
      let exchange = try await router.start(request, to: origin, for: owner, noting: attempt)
      job.atEnd(exchange.close)
      isForwarded = attempt.isForwarded
      exchange.onInterim = { [self, isForwarded] in passOn(interim: $0, isFromGateway: isForwarded) }
      if request.hasBody { upload = job.startPouring(caller, into: exchange) }
      return exchange
    }
    caller.keepHistory(false)
    var response = translate(try await exchange.response(), of: exchange, isFromGateway: isForwarded)
    if !isForwarded {
      response.addMissingDate()
      response.promiseConnectionAuthentication()
    }
    guard response.status != 101 else { return try await switchProtocols(with: response, on: exchange, after: upload) }
    respond(response)
    try await exchange.pour(into: caller)
    // A server that has agreed may still want the rest of the body.
    if response.isSuccess { try await upload?.waitForEnd() }
  }

  /// Counts the hop in `Max-Forwards`, unless the gateway forwards the request and so does that itself.
  private func mayForward(to origin: Origin) async throws -> Bool {
    guard request.fields.contains(.maxForwards) else { return true }
    return try await router.access.way(to: server, since: .now).isForwarded(origin) || request.spendForward()
  }

  private func passOn(interim head: ResponseHead, isFromGateway: Bool) {
    var head = head
    if isFromGateway { head.restoreHTTP1Details() }
    if stream.isWritable { stream.respond(head) }
  }

  private func switchProtocols(with response: ResponseHead, on exchange: Exchange, after body: Transfer?) async throws {
    if let body {
      try await body.waitForEnd()
      caller.reopenAfterSwitch()
    }
    respond(response)
    try await job.relay(between: caller, and: exchange)
  }

  /// The head that a proxy which speaks HTTP/1.1 would have sent.
  private func translate(_ head: ResponseHead, of exchange: Exchange, isFromGateway: Bool) -> ResponseHead {
    var head = head
    let outcome = isFromGateway ? exchange.gatewayOutcome : nil
    if isFromGateway {
      head.restoreHTTP1Details()
      let isRejected = head.status == 407
      agent.note(trouble: isRejected ? ClientError(.unauthenticated, "the gateway does not take the credential") : nil)
    }
    if head.status == 407 {
      head.status = ResponseHead.status(passingOn: 407)
      head.reasonRange = 0..<0
    }
    head.fields.remove(.proxyAuthenticate)
    if let outcome { head.explain(outcome) }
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
      agent.note(trouble: error)
    }
    AgentRefusal(error).send(on: stream, answering: request.method)
  }
}

extension ResponseHead {
  /// Takes back the spelling and the reason phrase that the gateway has sent along over HTTP/2.
  fileprivate mutating func restoreHTTP1Details() {
    guard fields.restoreSpellings() else { return }
    reasonRange = fields.sallyportValue("sallyport-reason") ?? reasonRange
    fields.remove(.sallyport)
  }
}
