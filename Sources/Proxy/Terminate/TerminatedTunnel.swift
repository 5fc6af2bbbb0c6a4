import SallyportConfiguration
import SallyportDeviceProtocol
import SallyportMetrics
import SallyportPolicy
import SallyportTransport
import SallyportWire

/// A CONNECT tunnel that ends at the gateway, which answers its TLS and serves the HTTP inside.
///
/// It has no permit and dials nothing. It binds an identity to a host and port, and a `TunnelSession` has each request
/// decided for those.
final class TerminatedTunnel: ListedTunnel, HandshakeStep, TimerDelegate {
  let record: TaskRecord
  /// The identity and the target as they are now. Each reauthorization replaces them.
  private(set) var identity: Identity
  private(set) var destination: Destination

  /// The identity as it was at the start, against whose open tunnels it counts.
  private let owner: Identity
  /// Why the rule has kept the identity out all along, or nil once it has let it in.
  private var lastingDenial: Denial?
  private let worker: Worker
  private let connection: DownstreamConnection
  private let downstream: any IncomingStream
  private let payload: TunnelPayload
  private var memoryCharge: MemoryCharge
  /// Holds the client's first bytes, until TLS or HTTP takes them.
  private var prefaceReader: PrefaceReader?
  /// The TLS settings and the place in the queue, while the handshake waits for its turn.
  private var waitingHandshake: (profile: TLSServerProfile, place: HandshakeQueue.Place)?
  private var tlsVersion: TLSVersion?
  private var http: (any IncomingConnection)?
  private var isDraining: Bool
  /// Limits the time from the 200 to the start of HTTP.
  private var handshakeTimer = Timer()
  /// Its indices among the worker's tasks and the connection's tunnels, until it ends.
  private var indices: (task: Int, tunnel: Int)?

  init(
    of identity: Identity, to destination: Destination, downstream: any IncomingStream, record: TaskRecord,
    on connection: DownstreamConnection
  ) {
    self.identity = identity
    self.destination = destination
    self.downstream = downstream
    self.record = record
    self.connection = connection
    owner = identity
    lastingDenial = destination.policy.decide(destination.target, for: identity).denial
    worker = connection.worker
    payload = TunnelPayload(of: downstream, on: worker.loop)
    memoryCharge = MemoryCharge(pool: worker.loop.blocks)
    isDraining = connection.isDraining
  }

  var isOpenTunnel: Bool { indices != nil }
  var bufferedBytes: Int { memoryCharge.bytes + (http?.bufferedBytes ?? prefaceReader?.bufferedBytes ?? 0) }
  var stalledCount: Int { http?.stalledCount(includingWaiting: false) ?? 0 }

  var status: TunnelStatus {
    TunnelStatus(
      task: record.task, identity: identity, server: destination.target.server, connection: nil,
      bytesSent: payload.receivedCount, bytesReceived: payload.sentCount)
  }

  /// Accepts the CONNECT, or throws if the user has too many tunnels.
  func start() throws(Termination) {
    try worker.claimTunnel(for: identity)
    indices = (worker.tasks.insert(self), connection.terminatedTunnels.insert(self))
    record.task.isTerminated = true
    memoryCharge.set(to: MemoryBudget.bytesPerConnection)
    handshakeTimer.set(after: worker.timeouts.handshake, for: self, on: worker.loop)

    payload.start { [self] failure in end(Self.termination(for: failure)) }
    prefaceReader = PrefaceReader(of: payload, on: worker.loop, onPreface: read) { [self] hasSentBytes in
      close(with: hasSentBytes ? Termination(.clientClosed) : Termination(.ok))
    }
    var head = ResponseHead.tunnelEstablished(id: record.task.id)
    head.fields.append(.terminated, SallyportHeader.enabled)
    downstream.respond(head)
  }

  /// Tells the client to open another tunnel, and closes when its requests are done.
  func drain() {
    isDraining = true
    http?.drain()
  }

  func reauthorize() {
    guard isOpenTunnel else { return }
    do throws(Termination) {
      identity = try worker.identities.revalidate(identity)
      destination = worker.destinations.successor(of: destination)
      if let denial = destination.policy.decide(destination.target, for: nil).denial { throw Termination(denial) }
      if lastingDenial != nil { lastingDenial = destination.policy.decide(destination.target, for: identity).denial }
      try worker.snapshot.check(tlsVersion)
      guard !destination.target.isTerminated else { return }
      // The requests that are under way may end, and each has been decided again.
      guard http != nil else { throw Termination(.notAllowed, cause: "the server is no longer terminated") }
      drain()
    } catch {
      end(Termination(revokedFor: error))
    }
  }

  // MARK: From the first bytes to HTTP

  private func read(_ preface: Preface) {
    switch preface {
    case .tls(let serverName): awaitHandshake(for: serverName)
    case .http1, .http2:
      let bytes = prefaceReader.take()?.takeBytes() ?? []
      serve(payload, scheme: .http, isHTTP2: preface == .http2)
      payload.delegate?.streamReceived(bytes.span)
    case .other: close(with: Termination(.badRequest, cause: "the tunnel carries neither TLS nor HTTP"))
    }
  }

  private func awaitHandshake(for serverName: String?) {
    let target = destination.target
    // The client checks the certificate against the name that it uses, which may be the short one.
    let host: Host? = if let serverName { Host(serverName) } else { target.requested.server.host }
    guard let host, destination.policy.accessList.fullName(of: host) == target.server.host else {
      let alert = TLSAlert.accessDenied.record
      payload.send(alert.span)
      let cause = "the ClientHello asks for \(host?.description ?? "a malformed name")"
      return close(with: Termination(.sniMismatch, cause: cause))
    }
    guard case .open(let rule) = target.match else { return }
    worker.snapshot.terminationTLS.profile(of: host, under: rule, for: identity.user, on: worker.loop) {
      [self] result in
      guard isOpenTunnel else { return }
      switch result {
      case .success(let profile):
        let place = worker.handshakes.append(self, from: IPRange(ofHostAt: connection.address), hasPriority: false)
        waitingHandshake = (profile, place)
      case .failure(let termination): close(with: termination)
      }
    }
  }

  func step() {
    guard let (profile, place) = waitingHandshake.take(), let hello = prefaceReader.take()?.takeBytes() else { return }
    place.leave()
    memoryCharge.set(to: HandshakeInput.handshakeBytes)
    let tls = TLSStream(over: payload, on: worker.loop)
    tls.accept(with: profile) { [self] result in
      do throws(Termination) {
        let negotiated = try result.mapError(Termination.init(ofClient:)).get()
        // The configuration may have changed since the profile was chosen.
        try worker.snapshot.check(negotiated.version)
        tlsVersion = negotiated.version
        serve(tls, scheme: .https, isHTTP2: negotiated.isHTTP2)
      } catch {
        close(with: error)
        tls.close()
      }
    }
    tls.streamReceived(hello.span)
  }

  private func serve(_ stream: any Stream, scheme: Scheme, isHTTP2: Bool) {
    handshakeTimer.cancel(on: worker.loop)
    memoryCharge.set(to: MemoryBudget.bytesPerConnection)
    let session = TunnelSession(in: self, scheme: scheme, httpProtocol: isHTTP2 ? .h2 : .http1, on: connection)
    http = stream.serve(http2: isHTTP2, with: session, limits: worker.snapshot.incomingLimits, on: worker.loop)
    if isDraining { http?.drain() }
  }

  func timerFired() {
    close(with: Termination(.requestTimeout, cause: "neither TLS nor HTTP was ready within timeouts.handshake"))
  }

  // MARK: Ending

  /// Ends the tunnel without losing what has been sent, such as an alert.
  func close(with termination: Termination) {
    payload.finish(trailers: nil)
    end(termination)
  }

  func end(_ termination: Termination) {
    guard let indices = indices.take() else { return }
    worker.tasks.remove(at: indices.task)
    connection.terminatedTunnels.remove(at: indices.tunnel)
    worker.shared.userQuotas.closeTunnel(of: owner)
    memoryCharge.set(to: 0)
    handshakeTimer.cancel(on: worker.loop)
    waitingHandshake.take()?.place.leave()
    prefaceReader.take()?.cancel()
    http = nil
    payload.cutOff(as: Self.failure(after: termination))

    var attempt = TransactionMetrics(fetchStartDate: record.task.start)
    attempt.status = 200
    attempt.counts.requestBodyBytesSent = payload.receivedCount
    attempt.counts.requestBodyBytesBeforeEncoding = payload.receivedCount
    attempt.counts.responseBodyBytesReceived = payload.sentCount
    attempt.counts.responseBodyBytesAfterDecoding = payload.sentCount
    record.task.transactionMetrics.append(attempt)
    // A tunnel whose identity was never allowed is recorded as refused, or the log would suggest that it had access.
    let refusal = termination.outcome == .ok ? lastingDenial.map(Termination.init) : nil
    worker.recorder.finish(record, refusal ?? termination)
    downstream.close()
  }

  /// Returns what the requests that are still inside are told.
  private static func failure(after termination: Termination) -> StreamFailure {
    switch termination.outcome {
    case .revoked: .revoked
    case .overloaded: .evicted
    case .clientLost: .peerLost
    default: .reset
    }
  }

  /// Returns how a tunnel ends whose stream has closed or failed. A reset counts as `ok`, since many programs close a
  /// tunnel so. Whether that cut a request short is in the request's own record.
  private static func termination(for failure: StreamFailure?) -> Termination {
    guard let failure, failure == .peerLost || failure == .evicted else { return Termination(.ok) }
    return Termination(ofClient: failure)
  }
}

extension Termination {
  fileprivate init(ofClient failure: HandshakeFailure) {
    let outcome: Outcome = failure.cause == .version ? .tlsProtocolBlocked : .clientClosed
    self.init(outcome, cause: "the TLS handshake with the client failed: \(failure.detail)")
  }
}
