import SallyportConfiguration
import SallyportMetrics
import SallyportPolicy
import SallyportTransport
import SallyportWire

/// A CONNECT: bytes both ways, of which the gateway reads only the TLS hellos.
///
/// Its dates tell the first round trip: the request runs from the 200 to the last byte that the device sends before
/// the server's first, and the response from there to the server's last.
final class TunnelTransaction: Transaction {
  private var inspector: TunnelInspector?
  private var parent: VerifiedServer?
  // What the inspector found, which a later configuration may object to.
  private var otherName: Host?
  private var hasSeenPlaintext = false
  private var explainsObjection = false

  func start(explaining: Bool) {
    explainsObjection = explaining
    begin()
    if claimTunnel() { attempt() }
  }

  override var verifiedParent: VerifiedServer? { parent }

  override func connected(over link: EstablishedConnection) {
    parent = link.verifiedParent
    super.connected(over: link)
  }

  override func connected(through server: any Stream) {
    super.connected(through: server)
    metrics.requestEndDate = .now
    let configuration = worker.snapshot.configuration
    inspector = TunnelInspector(
      for: permit, accessList: configuration.accessList, blocked: configuration.blockedProtocols)

    var head = ResponseHead(status: 200, reason: "Connection established")
    head.hasBody = true
    head.fields.append("Sallyport-Id", record.task.id.description)
    respond(head)
    upload.connect(to: server)
    setTimer(after: worker.timeouts.idle)
  }

  override func pipe(_ pipe: Pipe, received bytes: Bytes) {
    noteDates(of: pipe)
    guard let inspector, inspector.isWatching(sender(of: pipe)) else { return super.pipe(pipe, received: bytes) }
    do {
      defer { noteFindings(of: inspector) }
      let passing = try inspector.inspect(bytes, from: sender(of: pipe))
      super.pipe(pipe, received: passing.span)
    } catch {
      if let alert = error.alert?.record { device.send(alert.span) }
      device.finish(trailers: explainsObjection ? trailers(for: error, of: inspector) : nil)
      return end(error.ending)
    }
    if !inspector.isWatching(.client), !inspector.isWatching(.server) { self.inspector = nil }
  }

  override func pipe(_ pipe: Pipe, endedWith trailers: Fields?) {
    if let remainder = inspector?.remainder(from: sender(of: pipe)) { pipe.forward(remainder.span) }
    super.pipe(pipe, endedWith: nil)
  }

  /// A reset is how many programs close a tunnel, and the gateway can't tell whether anything was missing.
  override func pipe(_ pipe: Pipe, failedWith failure: StreamFailure) {
    guard hasResponded, download?.isFinished == false else { return super.pipe(pipe, failedWith: failure) }
    end(pipe === upload || upload.isFinished ? Termination(.ok) : Termination(ofServer: failure, hasResponded: false))
  }

  override func carryOver(to renewed: borrowing Permit) throws(Termination) {
    let configuration = worker.snapshot.configuration
    inspector?.adopt(renewed, accessList: configuration.accessList, blocked: configuration.blockedProtocols)
    if hasSeenPlaintext, renewed.rule.tlsMode != .optional { throw Termination(.plaintextRefused) }
    if let otherName,
      !configuration.accessList.permits(serverName: otherName, inTunnelTo: renewed.target, for: renewed.identity)
    {
      throw Termination(.sniMismatch, cause: "the ClientHello asked for \(otherName)")
    }
  }

  override func completeMetrics() {
    super.completeMetrics()
    metrics.counts.requestBodyBytesSent = metrics.counts.requestBodyBytesBeforeEncoding
    metrics.counts.responseBodyBytesReceived = metrics.counts.responseBodyBytesAfterDecoding
  }

  /// An alert alone can't be told from one of the server's.
  private func trailers(for objection: TunnelInspector.Objection, of inspector: TunnelInspector) -> Fields {
    var trailers = Fields()
    trailers.append("Sallyport-Objection", objection.ending.outcome.rawValue)
    if let version = inspector.serverHello?.version { trailers.append("Sallyport-TLS-Version", version.description) }
    return trailers
  }

  private func sender(of pipe: Pipe) -> HelloReader.Sender {
    pipe === upload ? .client : .server
  }

  private func noteDates(of pipe: Pipe) {
    if pipe !== upload {
      let now = Instant.now
      metrics.responseStartDate = metrics.responseStartDate ?? now
      metrics.responseEndDate = now
    } else if metrics.responseStartDate == nil {
      metrics.requestEndDate = .now
    }
  }

  private func noteFindings(of inspector: TunnelInspector) {
    otherName = inspector.otherName
    hasSeenPlaintext = inspector.hasSeenPlaintext
    guard let hello = inspector.serverHello else { return }
    if let version = hello.version, metrics.connection?.tlsVersion == nil { history?.note(version, at: .now) }
    metrics.connection?.tlsVersion = hello.version
    metrics.connection?.cipherSuite = hello.cipherSuite
    metrics.connection?.networkProtocolName = hello.applicationProtocol
  }
}

extension RequestHead {
  var asksForObjection: Bool { fields.sallyportValue("sallyport-objection") != nil }
}
