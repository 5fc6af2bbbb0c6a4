import SallyportMetrics
import SallyportPolicy
import SallyportTransport
import SallyportWire

/// The HTTP side of a connection whose handshake has named a published host.
///
/// A browser may use it for every host that the certificate covers, so the handshake's name grants nothing: each
/// request names its own host, and brings its own cookie. It is no proxy, and has none of the gateway's own endpoints.
final class PublishedSession: ClientSession, ListenerSession {
  private let tlsVersion: TLSVersion?
  /// The site of the latest request, which is mostly that of the next.
  private var latestSite: PublishedSite?
  private(set) var isAuthorized = false

  init(on connection: DownstreamConnection, negotiated: TLSSession) {
    tlsVersion = negotiated.version
    super.init(on: connection, httpProtocol: negotiated.isHTTP2 ? .h2 : .http1)
    // The configuration may have changed during the handshake.
    reauthorize()
  }

  var certificateIdentity: Identity? { nil }
  var idleTimeout: Interval { isAuthorized ? worker.timeouts.keepAlive : worker.timeouts.head }

  func handle(_ request: consuming RequestHead, on stream: any IncomingStream, since start: Instant) {
    handle(request, on: stream, since: start, afterLookup: nil)
  }

  func handle(_ fault: RequestFault, on stream: any IncomingStream, since start: Instant) {
    let record = newRecord(.request, start: start)
    record.task.isPublished = true
    refuse(stream, record, Termination(fault))
  }

  func reauthorize() {
    latestSite = nil
    if (try? worker.snapshot.check(tlsVersion)) == nil { connection.resetSoon(as: .revoked) }
  }

  func closeEventStreams() {}

  func connectionClosed() {
    pinnedRoutes.retireAll(in: worker.upstreams.pool)
    connection.didClose()
  }

  /// Serves a request, or holds it until its session has been read.
  ///
  /// - Parameter lookup: Why the request's session does not count, if the request has waited for the registry.
  private func handle(
    _ request: consuming RequestHead, on stream: any IncomingStream, since start: Instant,
    afterLookup lookup: Termination?
  ) {
    guard let site = site(of: request) else { return refuseAsMisdirected(request, on: stream, since: start) }
    if request.isHandOver, let signIn = worker.localEndpoints.visitorSignIn {
      return signIn.serveHandOver(request, on: stream, at: site.origin, from: self)
    }
    if request.method == .options, let answer = site.answer(toPreflight: request) {
      return stream.sendResponse(answer, to: .options, type: "text/plain", body: Bytes())
    }
    let digest = request.fields.visitorDigest
    let identity = digest.flatMap(worker.visitors.identity)
    if identity == nil, lookup == nil, let digest {
      return awaitSession(digest, for: request, on: stream, since: start)
    }

    let record = newRecord(for: request, start: start)
    record.task.isPublished = true
    site.address(&request)
    do throws(Termination) {
      let destination = try destination(of: request, noting: record)
      guard let identity else { throw lookup ?? Termination(.unauthenticated, cause: "no session") }
      try admit(identity, to: site, noting: record)
      record.note(ruleOf: destination)
      try site.checkOrigin(of: request)
      let permit = try authorize(request, of: identity, to: destination, noting: record)
      forward(consume request, permit, on: stream, record: record, visitorsOrigin: site.alias)
    } catch {
      let redirect = error.outcome == .unauthenticated ? redirectToSignIn(for: request, on: stream, at: site) : nil
      refuse(stream, record, error, as: redirect ?? worker.refusalForm(for: request))
    }
  }

  /// Returns the published site that a request is for, or nil if it is for anything else.
  private func site(of request: borrowing RequestHead) -> PublishedSite? {
    guard request.method != .connect, request.scheme != .http else { return nil }
    if let latestSite, latestSite.isWritten(as: request.authority) { return latestSite }
    latestSite = PublishedSite(authority: request.authority, in: worker.snapshot.policy.accessList)
    return latestSite
  }

  private func admit(_ identity: Identity, to site: PublishedSite, noting record: TaskRecord) throws(Termination) {
    guard identity.visitorSession?.host == site.origin.server.host else {
      throw Termination(.unauthenticated, cause: "the session is for another host")
    }
    record.note(identity)
    guard identity.isValid(atUnixTime: worker.recorder.unixTime(of: record.task.start)) else {
      throw Termination(expiryOf: identity)
    }
    try worker.identities.admit(identity)
    guard !isAuthorized else { return }
    isAuthorized = true
    connection.markAuthenticated(as: identity.user)
  }

  /// Holds a request while the registry is asked for its session, and then handles it again.
  private func awaitSession(
    _ digest: Digest, for request: RequestHead, on stream: any IncomingStream, since start: Instant
  ) {
    let held = HeldStream(stream)
    worker.visitors.lookUp(digest, for: address, holding: request.fields.byteCount) { [self] problem in
      guard held.release() else { return }
      handle(request, on: stream, since: start, afterLookup: problem ?? .sessionEnded)
    }
  }

  /// Returns the redirect for a request that a browser would show the sign-in for. A script's or an image's would fail
  /// at the provider, and a form's body would be lost on the way.
  private func redirectToSignIn(for request: RequestHead, on stream: any IncomingStream, at site: PublishedSite)
    -> Refusal.Form?
  {
    let fields = request.fields
    let isNavigation = fields.first(named: "sec-fetch-mode").map { fields[$0].equals("navigate") } ?? true
    guard isNavigation, request.method == .get || request.method == .head, request.upgrade == nil else { return nil }
    return worker.localEndpoints.visitorSignIn?.redirectToSignIn(for: request, on: stream, at: site.origin, from: self)
      .map(Refusal.Form.signIn)
  }

  private func refuseAsMisdirected(
    _ request: consuming RequestHead, on stream: any IncomingStream, since start: Instant
  ) {
    let record = newRecord(for: request, start: start)
    record.task.isPublished = true
    if request.scheme == nil, request.method != .connect { request.scheme = .https }
    if request.target != nil { record.task.request.recordURL(of: request, includingQuery: false) }
    let termination = Termination(.misdirected, cause: "a connection to a published server leads only to such servers")
    refuse(stream, record, termination, as: worker.refusalForm(for: request))
  }
}

/// Keeps a request's stream from delivering while the request waits, and closes it if the client leaves meanwhile.
private final class HeldStream: StreamDelegate {
  private var stream: (any Stream)?

  init(_ stream: any Stream) {
    self.stream = stream
    stream.delegate = self
    stream.pauseReading()
  }

  /// Gives the stream back, still paused, and returns whether the client is still there.
  func release() -> Bool {
    stream?.delegate = nil
    return stream.take() != nil
  }

  func streamReceived(_ bytes: Bytes) {}
  func streamEnded(trailers: Fields?) {}
  func streamBecameWritable() {}

  func streamFailed(_ failure: StreamFailure) {
    stream.take()?.close()
  }
}
