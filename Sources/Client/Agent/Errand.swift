import SallyportCrypto
import SallyportPolicy
import SallyportTransport
import SallyportWire

/// One request or tunnel that the agent carries. It adds nothing to the messages and acts on nothing in them.
@Network final class Errand {
  private var request: RequestHead
  private let server: Endpoint
  private let stream: any IncomingStream
  private let caller: Conduit
  private let agent: Agent
  private let job: Job
  private var hasResponded: Bool = false

  init(_ request: RequestHead, to server: Endpoint, from stream: any IncomingStream, for agent: Agent) {
    (self.request, self.server, self.stream, self.agent) = (request, server, stream, agent)
    (caller, job) = (Conduit(stream), Job(isTunnel: request.method == .connect, in: agent.session))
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
    var (isForwarded, upload) = (false, Promise<Void>?.none)
    let start: () async throws -> Exchange = { [self] in
      let attempt = job.newAttempt(request)
      attempt.asksForTiming = false
      let exchange = try await router.start(request, to: Origin(request.scheme ?? .http, server), noting: attempt)
      job.atEnd(exchange.close)
      isForwarded = attempt.isForwarded
      exchange.onInterim = { [stream] in if stream.isWritable { stream.respond($0) } }
      if request.hasBody { upload = job.startPouring(caller, into: exchange) }
      return exchange
    }
    // A body is not kept, so it can be sent only once.
    let exchange =
      try await request.hasBody
      ? start() : router.access.uplink.answer(toRepeatable: request.method.isIdempotent, start)
    let response = translate(try await exchange.response(), of: exchange, isFromGateway: isForwarded)
    respond(response)
    guard response.status != 101 else { return try await job.relay(between: caller, and: exchange) }
    try await exchange.pour(into: caller)
    // A server that has agreed may still want the rest of the body.
    if response.isSuccess { try await upload?.value() }
  }

  /// The head that a proxy which speaks HTTP/1.1 would have sent.
  private func translate(_ head: ResponseHead, of exchange: Exchange, isFromGateway: Bool) -> ResponseHead {
    var head = head
    let outcome = isFromGateway ? exchange.gatewayOutcome : nil
    if isFromGateway {
      let isRejected = head.status == 407
      agent.note(trouble: isRejected ? ClientError(.unauthenticated, "the gateway does not take the credential") : nil)
    }
    if head.status == 407 { (head.status, head.reasonRange) = (ResponseHead.status(passingOn: 407), 0..<0) }
    head.fields.remove(.proxyAuthenticate)
    if let outcome { head.explain(outcome) }

    // RFC 8441: over HTTP/2 a 200 agrees to the switch, and WebSocket's key goes unanswered.
    guard isFromGateway, request.upgrade != nil, head.isSuccess else { return head }
    (head.status, head.upgrade) = (101, request.upgrade)
    head.reasonRange = head.fields.store(("Switching Protocols" as StaticString).bytes)
    if let key = HeaderFields(request.fields)["Sec-WebSocket-Key"] {
      let proof = sha1(of: Array((key + WebSocket.acceptSuffix).utf8))
      head.fields.append("Sec-WebSocket-Accept", Base64.encode(proof))
    }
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
