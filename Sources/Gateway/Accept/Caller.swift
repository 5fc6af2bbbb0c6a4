import SallyportConfiguration
import SallyportMetrics
import SallyportPolicy
import SallyportTransport
import SallyportWire

/// Takes each request of one device connection through identification and the decision, and starts its transaction.
final class Caller: RequestHandler {
  let worker: Worker
  let httpProtocol: HTTPProtocol
  var pinnedRoutes: PinnedRoutes = PinnedRoutes()

  private let connection: DeviceConnection
  private let address: IPAddress
  private let dialledHost: Host?
  /// From the client certificate. It alone decides, whatever a request says.
  private let certified: Identity?
  private var hasAuthenticated: Bool

  init(
    on connection: DeviceConnection, address: IPAddress, httpProtocol: HTTPProtocol, dialledHost: Host?,
    certified: Identity?, worker: Worker
  ) {
    self.worker = worker
    self.connection = connection
    self.address = address
    self.httpProtocol = httpProtocol
    self.dialledHost = dialledHost
    self.certified = certified
    hasAuthenticated = certified != nil
  }

  var idleTimeout: Interval { hasAuthenticated ? worker.timeouts.keepAlive : worker.timeouts.head }

  func handle(_ request: consuming RequestHead, on stream: any IncomingStream, since start: Instant) {
    if DeviceEndpoints.isAddressed(by: request, dialledHost: dialledHost, over: httpProtocol) {
      return DeviceEndpoints.serve(request, on: stream)
    }
    var record = newRecord(request.method == .connect ? .tunnel : .request, start: start)
    record.method = request.method
    let (permit, origin): (Permit, Origin?)
    do {
      (permit, origin) = try decide(request, noting: &record)
    } catch {
      return refuse(stream, record, error)
    }
    if let origin {
      ForwardedRequest(request, to: origin, permit, from: self, device: stream, record: record).start()
    } else {
      Tunnel(permit, device: stream, record: record, on: worker).start()
    }
  }

  func handle(_ fault: RequestFault, on stream: any IncomingStream, since start: Instant) {
    var record = newRecord(.request, start: start)
    record.user = certified?.user
    switch fault {
    case .malformed(let error): refuse(stream, record, Ending(malformedRequest: error))
    case .timedOut: refuse(stream, record, Ending(.requestTimeout))
    }
  }

  func connectionClosed() {
    pinnedRoutes.retireAll(in: worker.pool)
    connection.closed()
  }

  private func newRecord(_ kind: TaskMetrics.Kind, start: Instant) -> TaskMetrics {
    var record = worker.recorder.newRecord(kind, start: start)
    (record.clientAddress, record.clientProtocol) = (address, httpProtocol)
    return record
  }

  /// A tunnel has no origin.
  private func decide(_ request: borrowing RequestHead, noting record: inout TaskMetrics) throws(Ending) -> (
    Permit, Origin?
  ) {
    guard let target = request.target else { throw Ending(.badRequest, cause: Self.faultInTarget(of: request)) }
    record.url = request.loggedURL(includingQuery: worker.deployment.configuration.log.includesQueries)
    let identity = try identify(request, at: record.unixTime)
    (record.user, record.device, record.app) = (identity.user, identity.device, identity.app)
    guard request.method != .trace else { throw Ending(.methodNotAllowed) }

    let accessList = worker.deployment.configuration.accessList
    let permit = try Permit(for: identity, to: target, under: accessList, noting: &record)
    guard worker.shared.allowances.admitRequest(of: identity, at: record.start) else {
      throw Ending(.rateLimited, cause: "too many requests a second")
    }
    guard request.method != .connect, let scheme = request.scheme else { return (permit, nil) }
    return (permit, try permit.origin(for: scheme, under: accessList))
  }

  private func identify(_ request: borrowing RequestHead, at unixTime: Int) throws(Ending) -> Identity {
    guard let identity = certified ?? worker.authenticator.identity(in: request.fields) else {
      throw Ending(
        .unauthenticated, cause: request.fields.contains(.proxyAuthorization) ? "unknown token" : "no credential")
    }
    guard identity.isValid(atUnixTime: unixTime) else {
      // Only a new handshake can show a renewed certificate.
      if certified != nil { connection.drain() }
      throw Ending(.unauthenticated, cause: "the credential of \(identity.user) has expired")
    }
    hasAuthenticated = true
    return identity
  }

  private func refuse(_ stream: any IncomingStream, _ record: consuming TaskMetrics, _ ending: Ending) {
    var attempt = TransactionMetrics(fetchStartDate: record.start)
    attempt.status = Refusal(ending).send(on: stream, for: record)
    record.transactionMetrics = [attempt]
    worker.recorder.finish(record, ending)
  }

  private static func faultInTarget(of request: borrowing RequestHead) -> String {
    request.method == .connect || request.scheme != nil
      ? "the request \(MessageError.target.rawValue)" : "this is a proxy, so the request needs a full URL or CONNECT"
  }
}
