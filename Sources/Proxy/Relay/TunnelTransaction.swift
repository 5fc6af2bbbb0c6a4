import SallyportConfiguration
import SallyportDeviceProtocol
import SallyportMetrics
import SallyportPolicy
import SallyportTransport
import SallyportWire

/// A sealed CONNECT tunnel: bytes both ways, of which the gateway reads only the TLS hellos.
///
/// Its dates describe the first round trip. The request runs from the 200 to the last byte that the device sends before
/// the server's first, and the response from there to the server's last.
final class TunnelTransaction: Transaction, LiveTask, PipeDelegate, TimerDelegate {
  /// Whether the client wants trailers that say why the gateway ended its TLS handshake.
  private let explainsRejection: Bool
  /// The inspector, from the 200 until both hellos have passed.
  private var inspector: TunnelInspector?
  private var verifiedParent: VerifiedServer?
  // What the inspector found, which a later configuration may refuse.
  private var otherServerName: Host?
  private var hasSeenPlaintext = false

  init(
    _ permit: consuming Permit, downstream: any IncomingStream, record: TaskRecord, explainsRejection: Bool,
    on worker: Worker
  ) {
    self.explainsRejection = explainsRejection
    super.init(permit, downstream: downstream, record: record, on: worker)
  }

  private var route: Route { worker.upstreams.routes.tunnel(for: permit) }
  private var blockedProtocols: BlockedProtocols { worker.snapshot.configuration.blockedProtocols }

  func start() {
    begin(as: self)
    do { try claimTunnel() } catch { return end(error) }
    connect()
  }

  func end(_ termination: Termination) {
    // A tunnel has no framing, so the bytes on the wire are those that were relayed.
    metrics.counts.requestBodyBytesSent = upload.byteCount
    metrics.counts.responseBodyBytesReceived = download?.byteCount ?? 0
    finish(termination)
  }

  func reauthorize() {
    guard isLive else { return }
    do throws(Termination) {
      let renewed = try worker.renew(permit, for: nil, noting: record)
      if hasSeenPlaintext, renewed.rule.tlsMode.forbidsPlaintext { throw Termination(.plaintextRefused) }
      if let otherServerName, !renewed.allows(serverName: otherServerName) {
        throw Termination(.sniMismatch, cause: "the ClientHello asked for \(otherServerName)")
      }
      permit = renewed
      inspector?.adopt(permit, blocked: blockedProtocols)
      connector?.replan(along: route, with: permit)
      // What was being looked up or dialled followed the old rules.
      guard download != nil else { return reconnect() }
      try checkConnection(along: route, server: nil, parent: verifiedParent)
    } catch {
      end(Termination(revokedFor: error))
    }
  }

  func timerFired() {
    end(Termination(.idleTimeout))
  }

  // MARK: Connecting

  private func connect() {
    upload.connect(to: nil)
    connector(along: route).openConnection { [self] result in
      switch result {
      case .connected(let connection): open(over: connection)
      case .tryAgain: reconnect()
      case .failed(let termination): end(termination)
      }
    }
  }

  private func reconnect() {
    nextAttempt()
    connect()
  }

  private func open(over connection: EstablishedConnection) {
    verifiedParent = connection.verifiedParent
    attach(connection.stream, for: self)
    metrics.requestEndDate = .now
    inspector = TunnelInspector(for: permit, blocked: blockedProtocols)

    respond(.tunnelEstablished(id: record.task.id))
    upload.connect(to: connection.stream)
    setTimer(after: worker.timeouts.idle, for: self)
  }

  // MARK: Relaying

  func pipe(_ pipe: Pipe, received bytes: Bytes) {
    noteRoundTripDates(of: pipe)
    if let inspector, inspector.isWatching(sender(of: pipe)) {
      inspect(bytes, in: pipe, with: inspector)
    } else {
      pipe.forward(bytes)
    }
    setTimer(after: worker.timeouts.idle, for: self)
  }

  func pipe(_ pipe: Pipe, endedWith trailers: Fields?) {
    if let remainder = inspector?.remainder(from: sender(of: pipe)) { pipe.forward(remainder.span) }
    pipe.finish(trailers: nil)
    if upload.isFinished, download?.isFinished == true { end(Termination(.ok)) }
  }

  /// Many programs close a tunnel with a reset, and the gateway can't tell whether anything was missing. So a reset
  /// is a failure only if it is the server's, while both directions are open.
  func pipe(_ pipe: Pipe, failedWith failure: StreamFailure) {
    guard let download else { return end(termination(for: failure, of: pipe)) }
    let isCutOff = failure == .peerLost || failure == .evicted
    if isCutOff, pipe === upload { return end(Termination(ofClient: failure)) }
    let isOrdinaryEnd = !isCutOff && (pipe === upload || upload.isFinished || download.isFinished)
    end(isOrdinaryEnd ? Termination(.ok) : Termination(ofServer: failure, hasResponded: false))
  }

  private func inspect(_ bytes: Bytes, in pipe: Pipe, with inspector: TunnelInspector) {
    do {
      let passing = try inspector.inspect(bytes, from: sender(of: pipe))
      pipe.forward(passing.span)
      noteFindings(of: inspector)
      if !inspector.isWatching(.client), !inspector.isWatching(.server) { self.inspector = nil }
    } catch {
      noteFindings(of: inspector)
      if let alert = error.alert?.record { downstream.send(alert.span) }
      downstream.finish(trailers: explainsRejection ? trailers(for: error, of: inspector) : nil)
      end(error.termination)
    }
  }

  /// Returns trailers that explain a rejection, since the client can't tell the gateway's alert from the server's.
  private func trailers(for rejection: TunnelInspector.Rejection, of inspector: TunnelInspector) -> Fields {
    var trailers = Fields()
    trailers.append(.objection, rejection.termination.outcome.rawValue)
    if let version = inspector.serverHello?.version { trailers.append(.tlsVersion, version.description) }
    return trailers
  }

  private func sender(of pipe: Pipe) -> HelloReader.Sender {
    pipe === upload ? .client : .server
  }

  private func noteFindings(of inspector: TunnelInspector) {
    otherServerName = inspector.differingServerName
    hasSeenPlaintext = inspector.hasSeenPlaintext
    guard let hello = inspector.serverHello else { return }
    if let version = hello.version, metrics.connection?.tlsVersion == nil { history?.record(version, at: .now) }
    metrics.connection?.tlsVersion = hello.version
    metrics.connection?.cipherSuite = hello.cipherSuite
    metrics.connection?.networkProtocolName = hello.applicationProtocol
  }
}

extension ResponseHead {
  /// The answer that accepts a CONNECT.
  static func tunnelEstablished(id: TaskID) -> ResponseHead {
    var head = ResponseHead(status: 200, reason: "Connection established")
    head.hasBody = true
    head.fields.append(.id, id.description)
    return head
  }
}
