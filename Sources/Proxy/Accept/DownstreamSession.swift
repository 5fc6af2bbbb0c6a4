import SallyportConfiguration
import SallyportCrypto
import SallyportDeviceProtocol
import SallyportMetrics
package import SallyportPolicy
package import SallyportTransport
package import SallyportWire

/// The HTTP side of one connection from a device that uses the gateway as its proxy.
///
/// It identifies the sender of each request, has the request decided, and starts its transaction or refuses it.
package final class DownstreamSession: ClientSession, ListenerSession {
  /// The identity of the client certificate. If there is one, it alone decides, whatever token a request carries.
  private(set) var certificateIdentity: Identity?

  /// The name or address by which the client has reached the gateway.
  let dialledHost: Host?
  /// What its UDP flows share, from the first of them on.
  var datagramAllowance: DatagramAllowance?

  private let certificate: ClientCertificate?
  /// When a device's certificate expires, in seconds since 1970. Its identity may last longer.
  private let deviceCertificateExpiry: Int
  private let connectedAt = Instant.unixTime
  /// Why the certificate does not count now, or nil if it does.
  private var rejection: Termination?
  private var hasAuthenticated: Bool
  private var localHandler: (any LocalEndpointHandler)?

  init(
    on connection: DownstreamConnection, httpProtocol: HTTPProtocol, dialledHost: Host?, certificate: ClientCertificate?
  ) {
    self.dialledHost = dialledHost
    self.certificate = certificate
    deviceCertificateExpiry = certificate?.device?.expiry ?? .max
    hasAuthenticated = certificate != nil
    if case .user(let identity) = certificate { certificateIdentity = identity }
    super.init(on: connection, httpProtocol: httpProtocol)
  }

  /// The client's certificate, if it is that of an activated device.
  package var deviceCertificate: DeviceCertificate? { certificate?.device }
  package var idleTimeout: Interval { hasAuthenticated ? worker.timeouts.keepAlive : worker.timeouts.head }
  /// Whether the client has shown a credential, and that still counts.
  var isAuthorized: Bool { hasAuthenticated && rejection == nil }

  // MARK: Requests

  package func handle(_ request: consuming RequestHead, on stream: any IncomingStream, since start: Instant) {
    guard !request.isForLocalEndpoint(dialledHost: dialledHost, over: httpProtocol, on: worker) else {
      return serveLocally(request, on: stream)
    }
    guard !isForUDPFlow(request) else { return openUDPFlow(request, on: stream, since: start) }
    let record = newRecord(for: request, start: start)
    do {
      let destination = try destination(of: request, noting: record)
      let identity = try admitSender(of: request, to: destination, noting: record)
      if request.method == .connect {
        return try openTunnel(request, of: identity, to: destination, on: stream, record: record)
      }
      let permit = try authorize(request, of: identity, to: destination, noting: record)
      forward(consume request, permit, on: stream, record: record)
    } catch {
      refuse(stream, record, error, as: worker.refusalForm(for: request))
    }
  }

  package func handle(_ fault: RequestFault, on stream: any IncomingStream, since start: Instant) {
    let record = newRecord(.request, start: start)
    record.task.user = certificateIdentity?.user
    refuse(stream, record, Termination(fault))
  }

  /// Returns the sender of a request with these headers, if their credential counts now.
  package func authenticate(_ headers: borrowing Fields) throws(Termination) -> Identity {
    let identity = try identify(by: headers)
    try validate(identity, atUnixTime: Instant.unixTime)
    return identity
  }

  /// Returns the sender of a task's request, if their credential counts now, and notes them in its record.
  @inline(__always) func admitSender(
    of request: borrowing RequestHead, to destination: Destination, noting record: TaskRecord
  ) throws(Termination) -> Identity {
    let identity = try identify(by: request.fields, askingFor: destination)
    record.note(identity)
    try validate(identity, atUnixTime: worker.recorder.unixTime(of: record.task.start))
    return identity
  }

  private func openTunnel(
    _ request: borrowing RequestHead, of identity: Identity, to destination: Destination, on stream: any IncomingStream,
    record: TaskRecord
  ) throws(Termination) {
    let target = destination.target
    guard target.isTerminated, worker.shared.signInHost.withLock({ $0 }) != target.server.host else {
      let permit = try authorize(request, of: identity, to: destination, noting: record)
      let explainsRejection = request.has(.objection)
      TunnelTransaction(permit, downstream: stream, record: record, explainsRejection: explainsRejection, on: worker)
        .start()
      return
    }
    // A browser shows nothing of a refused CONNECT, so the rule's audience is left to the requests inside. The client
    // library, which asks for timings, does show it, and may not trust the certificate inside.
    record.note(ruleOf: destination)
    if request.has(.timing), let denial = destination.policy.decide(target, for: identity).denial {
      throw Termination(denial)
    }
    try countAgainstRate(of: identity, at: record.task.start)
    try TerminatedTunnel(of: identity, to: destination, downstream: stream, record: record, on: connection).start()
  }

  private func identify(by headers: borrowing Fields, askingFor destination: Destination? = nil) throws(Termination)
    -> Identity
  {
    if let certificateIdentity { return certificateIdentity }
    if let rejection { throw rejection }
    guard let identity = worker.identities.identity(in: headers) else {
      if let destination, !headers.contains(.proxyAuthorization), isFromVisitor(to: destination.target) {
        throw Termination(.misdirected, cause: "a published server was asked for on a connection to the gateway itself")
      }
      let cause = headers.contains(.proxyAuthorization) ? "unknown token" : "no credential"
      throw Termination(.unauthenticated, cause: cause)
    }
    return identity
  }

  /// Whether a request without a credential may be a visitor's. A browser that has an HTTP/2 connection to the portal
  /// uses it for every host that the certificate covers, until it is told to open another (RFC 9113 §9.1.1).
  private func isFromVisitor(to target: MatchedTarget) -> Bool {
    target.hasPublishedHost && target.scheme == .https && !httpProtocol.hasOriginForm
      && worker.snapshot.configuration.credential.leaf.covers(target.server.host)
  }

  /// Throws unless the identity's credential counts at this time.
  private func validate(_ identity: Identity, atUnixTime now: Int) throws(Termination) {
    if let rejection { throw rejection }
    guard identity.isValid(atUnixTime: now), now < deviceCertificateExpiry else {
      reauthorize()
      throw rejection ?? Termination(expiryOf: identity)
    }
    try worker.identities.admit(identity)
    if !hasAuthenticated { markAuthenticated(as: identity.user) }
  }

  /// Ends the limits on a connection that has shown no credential. It counts against `user` from now on, and its
  /// requests to servers still need a credential each.
  package func markAuthenticated(as user: String?) {
    guard !hasAuthenticated else { return }
    hasAuthenticated = true
    connection.markAuthenticated(as: user)
  }

  // MARK: The gateway's own answers

  private func serveLocally(_ request: RequestHead, on stream: any IncomingStream) {
    let handler = localHandler ?? worker.localEndpoints.makeHandler(for: self)
    localHandler = handler
    if connection.isDraining { handler.closeEventStreams() }
    // An order to block or wipe the device must not wait for its downloads.
    stream.sendAheadOfOthers()
    handler.serve(request, on: stream)
    drainIfRegistryIsDown()
  }

  // MARK: The certificate

  /// Verifies the client's certificate again, under the current configuration, registry and time.
  func reauthorize() {
    if let certificate { apply(worker.identities.verify(certificate)) }
  }

  /// Takes in what was found about the client's certificate.
  ///
  /// Only a new handshake can show another certificate, so a connection whose own is of no more use is told to close.
  /// One that is refused because of its device's or user's state stays open, to learn when that changes.
  func apply(_ verification: Verification) {
    switch verification {
    case .accepted(let identity):
      certificateIdentity = identity
      rejection = nil
      // An exported device stays accepted after its end, and each of its requests is refused.
      if identity.isValid(atUnixTime: Instant.unixTime) { worker.identities.watchExpiry(at: identity.expiry) }
    case .rejected(let termination, let identity):
      certificateIdentity = identity ?? certificateIdentity
      rejection = termination
    case .pending(otherwise: let termination):
      // The connection has waited once, before it was served.
      rejection = termination
    }
    if verification.identity != nil { watchDeviceCertificate() }
    localHandler?.sessionWasReauthorized(rejection: rejection)
    if rejection?.outcome == .unauthenticated { connection.drain() }
  }

  /// Drains the connection when a device's certificate expires. One that had expired before has come to renew it.
  private func watchDeviceCertificate() {
    guard let expiry = deviceCertificate?.expiry, expiry > connectedAt else { return }
    if Instant.unixTime < expiry { worker.identities.watchExpiry(at: expiry) } else { connection.drain() }
  }

  // MARK: The connection's end

  func closeEventStreams() {
    localHandler?.closeEventStreams()
  }

  package func connectionClosed() {
    pinnedRoutes.retireAll(in: worker.upstreams.pool)
    localHandler.take()?.closeEventStreams()
    connection.didClose()
  }
}
