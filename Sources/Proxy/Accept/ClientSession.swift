import SallyportDeviceProtocol
import SallyportMetrics
import SallyportPolicy
package import SallyportTransport
package import SallyportWire

/// The steps that every request takes, whichever way it came in: its record, the decision, and its forwarding or
/// refusal.
///
/// `DownstreamSession`, `TunnelSession` and `PublishedSession` each serve one kind of HTTP connection. They find out
/// who sends a request and which server it is for, and then drive these steps. Nothing here is overridden.
package class ClientSession {
  package final let worker: Worker
  /// The client's address.
  package final let address: IPAddress
  final let httpProtocol: HTTPProtocol
  /// The connection to the gateway's listener that carries this one, or is this one.
  final let connection: DownstreamConnection
  #if !DEBUG
    @exclusivity(unchecked)
  #endif
  final var pinnedRoutes = PinnedRoutes()

  init(on connection: DownstreamConnection, httpProtocol: HTTPProtocol) {
    worker = connection.worker
    address = connection.address
    self.connection = connection
    self.httpProtocol = httpProtocol
  }

  package final var user: String? { connection.user }

  package final func connectionWillClose(for reason: AbuseReason) {
    connection.count(reason)
  }

  final func newRecord(_ kind: TaskMetrics.Kind, start: Instant) -> TaskRecord {
    let record = worker.recorder.newRecord(kind, start: start)
    record.task.clientAddress = address
    record.task.clientProtocol = httpProtocol
    return record
  }

  @inline(__always) final func newRecord(for request: borrowing RequestHead, start: Instant) -> TaskRecord {
    let record = newRecord(request.method == .connect ? .tunnel : .request, start: start)
    record.task.request.recordMethod(of: request)
    if request.fields.contains(.traceparent) { record.task.traceID = TraceID(in: request.fields) }
    if request.fields.contains(.sallyport) {
      // The `diagnose` of an earlier release sends only the second header.
      record.task.isProbe = request.has(.probe) || request.has(.objection)
    }
    return record
  }

  /// Returns the destination that a request names, and notes its URL.
  @inline(__always) final func destination(of request: borrowing RequestHead, noting record: TaskRecord)
    throws(Termination) -> Destination
  {
    guard let destination = worker.destinations.destination(of: request) else {
      throw Termination(.badRequest, cause: Self.problemWithTarget(of: request))
    }
    if destination.target.usesShortName {
      record.task.request.recordURL(of: request, at: destination.target.server, includingQuery: worker.logsQueries)
    } else {
      record.task.request.recordURL(of: request, includingQuery: worker.logsQueries)
    }
    return destination
  }

  /// Has a request of a valid identity decided, and returns its permit.
  @inline(__always) final func authorize(
    _ request: borrowing RequestHead, of identity: Identity, to destination: Destination, noting record: TaskRecord
  ) throws(Termination) -> Permit {
    guard request.method != .trace else { throw Termination(.methodNotAllowed) }
    let decision =
      request.method == .connect
      ? destination.decideSealedTunnel(for: identity) : destination.decide(request, for: identity)
    record.note(decision, about: destination)
    if worker.limits.requestRatePerIdentity != nil, decision.passesMatchedRule {
      try countAgainstRate(of: identity, at: record.task.start)
    }
    // The server must not learn a visitor's code, even from a browser that has begun to use the proxy meanwhile.
    if destination.target.hasPublishedHost, request.isHandOver { throw .handOverThroughProxy }
    return try Permit(decision, for: identity, to: destination)
  }

  final func countAgainstRate(of identity: Identity, at time: Instant) throws(Termination) {
    guard let rate = worker.limits.requestRatePerIdentity,
      !worker.shared.userQuotas.admitRequest(of: identity, perSecond: rate, at: time)
    else { return }
    throw Termination(.rateLimited, cause: "too many requests a second")
  }

  /// Starts the transaction of a permitted request that is no CONNECT.
  @inline(__always) final func forward(
    _ request: consuming RequestHead, _ permit: consuming Permit, on stream: any IncomingStream, record: TaskRecord,
    visitorsOrigin: OriginAlias? = nil
  ) {
    guard request.method != .options || request.decrementMaxForwards() else { return answerOptions(on: stream, record) }
    ForwardedRequest(
      consume request, permit, from: self, downstream: stream, record: record, visitorsOrigin: visitorsOrigin
    ).start()
  }

  final func refuse(
    _ stream: any IncomingStream, _ record: TaskRecord, _ termination: Termination, as form: Refusal.Form = .sentence
  ) {
    var attempt = TransactionMetrics(fetchStartDate: record.task.start)
    attempt.status = Refusal(termination, as: form).send(on: stream, for: record.task)
    record.task.transactionMetrics.append(attempt)
    worker.recorder.finish(record, termination)
    connection.noteRefusal()
    drainIfRegistryIsDown()
  }

  /// Drains the connection while the registry can't be read, since the device's next one may reach a node that can.
  final func drainIfRegistryIsDown() {
    if !worker.identities.isRegistryCurrent { connection.drain() }
  }

  private func answerOptions(on stream: any IncomingStream, _ record: TaskRecord) {
    var attempt = TransactionMetrics(fetchStartDate: record.task.start)
    attempt.status = 200
    record.task.transactionMetrics.append(attempt)
    stream.sendResponse(.optionsResponse, to: .options, type: "text/plain", body: Bytes())
    worker.recorder.finish(record, Termination(.ok, cause: "Max-Forwards was 0, so the gateway answered"))
  }

  private static func problemWithTarget(of request: borrowing RequestHead) -> String {
    request.kind == .tunnel || request.scheme != nil
      ? "the request \(MessageError.target.rawValue)" : "this is a proxy, so the request needs a full URL or CONNECT"
  }
}

extension RequestHead {
  /// Whether the request has this header of Sallyport's own.
  func has(_ header: SallyportHeader) -> Bool {
    fields.contains(.sallyport) && fields.valueRange(of: header) != nil
  }
}
