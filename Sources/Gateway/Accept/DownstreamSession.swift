import SallyportConfiguration
import SallyportCrypto
import SallyportMetrics
import SallyportPolicy
import SallyportTransport
import SallyportWire

/// Takes each request of one device connection through identification and the decision, and starts its transaction.
final class DownstreamSession: RequestHandler {
  let worker: Worker
  let httpProtocol: HTTPProtocol
  let address: IPAddress
  let deviceCertificate: DeviceCertificate?
  @exclusivity(unchecked) var pinnedRoutes = PinnedRoutes()

  private let connection: DownstreamConnection
  private let dialledHost: Host?
  /// From the client certificate. It alone decides, whatever a request says.
  private(set) var certified: Identity?
  /// Why the certificate has stopped counting, if it has.
  private var lapse: Termination?
  private var hasAuthenticated: Bool
  /// Whom its first valid token stood for.
  private(set) var tokenUser: String?
  private let connectedAt: Int = Instant.unixTime
  private var startedWatches: ConfigurationWatches?
  private var startedEventStreams: EventStreams?

  init(
    on connection: DownstreamConnection, address: IPAddress, httpProtocol: HTTPProtocol, dialledHost: Host?,
    peer: VerifiedPeer?, worker: Worker
  ) {
    self.worker = worker
    self.connection = connection
    self.address = address
    self.httpProtocol = httpProtocol
    self.dialledHost = dialledHost
    deviceCertificate = peer.flatMap(worker.authenticator.deviceCertificate)
    if deviceCertificate == nil { certified = peer.map(worker.authenticator.identity) }
    hasAuthenticated = peer != nil
  }

  var watches: ConfigurationWatches {
    let watches = startedWatches ?? ConfigurationWatches()
    startedWatches = watches
    if connection.isDraining { watches.close() }
    return watches
  }

  var eventStreams: EventStreams {
    let streams = startedEventStreams ?? EventStreams()
    startedEventStreams = streams
    if connection.isDraining { streams.close() }
    return streams
  }

  var idleTimeout: Interval { hasAuthenticated ? worker.timeouts.keepAlive : worker.timeouts.head }

  var isInGoodStanding: Bool { hasAuthenticated && lapse == nil }

  func handle(_ request: consuming RequestHead, on stream: any IncomingStream, since start: Instant) {
    if DeviceEndpoints.isAddressed(by: request, dialledHost: dialledHost, over: httpProtocol) {
      DeviceEndpoints.serve(LocalRequest(request, on: stream, loop: worker.loop), from: self)
      return sendElsewhereIfLapsed()
    }
    let record = newRecord(request.method == .connect ? .tunnel : .request, start: start)
    record.task.request.noteMethod(of: request)
    if request.fields.contains(.traceparent) { record.task.traceID = TraceID(in: request.fields) }
    if request.fields.contains(.sallyport) {
      // The `diagnose` of an earlier release sends only the second.
      record.task.isProbe = request.fields.sallyportValue("sallyport-probe") != nil || request.asksForObjection
    }
    do {
      let permit = try decide(request, noting: record)
      if request.method == .connect {
        TunnelTransaction(permit, device: stream, record: record, on: worker).start(
          explaining: request.asksForObjection)
      } else if request.method == .options, !request.spendForward() {
        answerOptions(on: stream, record)
      } else {
        ForwardedRequest(consume request, permit, from: self, device: stream, record: record).start()
      }
    } catch {
      refuse(stream, record, error)
    }
  }

  func handle(_ fault: RequestFault, on stream: any IncomingStream, since start: Instant) {
    let record = newRecord(.request, start: start)
    record.task.user = certified?.user
    switch fault {
    case .malformed(let error): refuse(stream, record, Termination(malformedRequest: error))
    case .timedOut: refuse(stream, record, Termination(.requestTimeout))
    }
  }

  func connectionEnds(for abuse: AbuseReason) {
    connection.report(abuse)
  }

  func connectionClosed() {
    pinnedRoutes.retireAll(in: worker.pool)
    endWatches()
    connection.closed()
  }

  /// Only a new handshake can show another certificate, so a connection whose own is of no more use is told to close.
  /// One that is refused for its row or its user stays, to hear when that changes.
  func reauthorize() {
    do {
      if let deviceCertificate {
        try judge(deviceCertificate)
      } else if let identity = certified {
        certified = try worker.renewed(identity)
      }
      lapse = nil
    } catch {
      lapse = error
      startedEventStreams?.endAll(isWiped: error.outcome == .deviceWiped)
      if error.outcome == .unauthenticated { connection.drain() }
    }
  }

  func identityInGoodStanding(in fields: borrowing Fields) throws(Termination) -> Identity {
    let identity = try identify(by: fields)
    try checkStanding(of: identity, at: Instant.unixTime)
    return identity
  }

  /// The device's next connection may reach a node that has the registry.
  func sendElsewhereIfLapsed() {
    if !worker.isRegistryCurrent { connection.drain() }
  }

  func endWatches() {
    startedWatches?.close()
    startedEventStreams?.close()
  }

  private func judge(_ certificate: DeviceCertificate) throws(Termination) {
    startedWatches?.refresh(through: worker.deferredJobs)
    let admission = try worker.authenticator.admission(of: certificate.id, from: certificate.authority)
    certified = admission.identity
    // One that had expired before the handshake has come to renew.
    if certificate.expiry > connectedAt {
      if Instant.unixTime < certificate.expiry {
        worker.watchExpiry(at: certificate.expiry)
      } else {
        connection.drain()
      }
    }
    if let objection = Termination(admission.standing) { throw objection }
  }

  private func newRecord(_ kind: TaskMetrics.Kind, start: Instant) -> TaskRecord {
    let record = worker.recorder.newRecord(kind, start: start)
    record.task.clientAddress = address
    record.task.clientProtocol = httpProtocol
    return record
  }

  @inline(__always) private func decide(_ request: borrowing RequestHead, noting record: TaskRecord) throws(Termination)
    -> Permit
  {
    guard let destination = worker.destinations.destination(of: request) else {
      throw Termination(.badRequest, cause: Self.faultInTarget(of: request))
    }
    record.task.request.noteURL(of: request, includingQuery: worker.logsQueries)
    let identity = try identify(by: request.fields)
    record.task.user = identity.user
    record.task.device = identity.device
    record.task.app = identity.app
    record.task.groups = identity.groups
    record.task.certificateGroups = identity.certificateGroups
    try checkStanding(of: identity, at: worker.recorder.unixTime(of: record.task.start))
    guard request.method != .trace else { throw Termination(.methodNotAllowed) }
    var permit = try Permit(for: identity, to: destination, noting: record)
    if let rate = worker.limits.requestRatePerIdentity,
      !worker.shared.userQuotas.admitRequest(of: identity, perSecond: rate, at: record.task.start)
    {
      throw Termination(.rateLimited, cause: "too many requests a second")
    }
    try permit.checkPlaintext(under: worker.snapshot.configuration.accessList)
    return permit
  }

  private func identify(by fields: borrowing Fields) throws(Termination) -> Identity {
    if certified == nil, let lapse { throw lapse }
    guard let identity = certified ?? worker.authenticator.identity(in: fields) else {
      throw Termination(
        .unauthenticated, cause: fields.contains(.proxyAuthorization) ? "unknown token" : "no credential")
    }
    return identity
  }

  private func checkStanding(of identity: Identity, at unixTime: Int) throws(Termination) {
    if let lapse { throw lapse }
    guard identity.isValid(atUnixTime: unixTime), unixTime < deviceCertificate?.expiry ?? .max else {
      reauthorize()
      throw Termination(expiryOf: identity)
    }
    try worker.checkUser(of: identity)
    worker.watchExpiry(at: identity.expiry)
    guard !hasAuthenticated else { return }
    hasAuthenticated = true
    tokenUser = identity.user
    connection.authenticated()
  }

  private func answerOptions(on stream: any IncomingStream, _ record: TaskRecord) {
    var attempt = TransactionMetrics(fetchStartDate: record.task.start)
    attempt.status = 200
    record.task.transactionMetrics.append(attempt)
    stream.answer(.toOptions, to: .options, type: "text/plain", body: Bytes())
    worker.recorder.finish(record, Termination(.ok, cause: "Max-Forwards was 0, so the gateway answered"))
  }

  private func refuse(_ stream: any IncomingStream, _ record: TaskRecord, _ ending: Termination) {
    var attempt = TransactionMetrics(fetchStartDate: record.task.start)
    attempt.status = Refusal(ending).send(on: stream, for: record.task)
    record.task.transactionMetrics.append(attempt)
    worker.recorder.finish(record, ending)
    sendElsewhereIfLapsed()
  }

  private static func faultInTarget(of request: borrowing RequestHead) -> String {
    request.method == .connect || request.scheme != nil
      ? "the request \(MessageError.target.rawValue)" : "this is a proxy, so the request needs a full URL or CONNECT"
  }
}
