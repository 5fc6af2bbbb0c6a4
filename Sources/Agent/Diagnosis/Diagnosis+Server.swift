import SallyportClient
import SallyportDeviceProtocol
import SallyportMetrics
import SallyportPolicy
import SallyportTransport
import SallyportWire

// The hops from the gateway's rule to the server's certificate.

extension Diagnosis {
  /// How long to wait for the answer to a hello. A server that waits for a line of text never answers a hello.
  private static let helloTimeout: Interval = .seconds(4)
  private static let handshakeTimeout: Duration = .seconds(8)
  private static let responseTimeout: Duration = .seconds(30)

  /// Where single sign-on works. The gateway can add nothing inside a sealed tunnel.
  private static let signOnScope: String =
    "for fetch, the client library and http:// URLs, but not inside a tunnel, as for a browser's https:// URLs"

  func checkServer(by mode: ClientRoutes.RouteMode) async throws(DiagnosisFailure) {
    let start = Instant.now
    let tunnel = await Result { try await connect(by: mode) }
    if case .success(let exchange as ClientExchange) = tunnel, exchange.head?.fields.valueRange(of: .terminated) != nil
    {
      exchange.finish()
      exchange.close()
      return try await checkTerminatedServer()
    }
    try checkConnection(by: mode, failure: tunnel.failure, since: start)
    guard let first = try? tunnel.get() else { return }
    guard let versions = try await checkVersions(startingOn: first, by: mode) else {
      report.summary = "\(server) can be reached. It does not start with TLS, so no certificate was checked."
      return
    }
    if mode == .forward { try await checkSignOn() } else { try await checkCertificate(versions: versions) }
    report.summary = "\(server) can be reached, and its certificate is trusted."
    if mode == .forward { report.summary += " Single sign-on works \(Self.signOnScope)." }
    if versions.allSatisfy({ $0.key < .tls12 || $0.value != nil }) {
      report.remedy = "Have the server's owner turn on TLS 1.3: most programs refuse versions before 1.2."
    }
  }

  private func connect(by mode: ClientRoutes.RouteMode) async throws -> AsyncByteStream {
    try await asTask { [self] job in
      var head = RequestHead(connectingTo: server)
      guard mode != .direct else {
        return try await session.router.openStream(to: server, isSecure: false, recordingIn: job.newAttempt(head))
      }
      head.fields.append(.objection, SallyportHeader.enabled)
      let exchange = try await gatewayClient.send(isRepeatable: true) { try await gatewayClient.start(head) }
      guard exchange.head?.isSuccess == true else { throw await exchange.readRefusal() }
      return exchange
    }
  }

  /// Checks a server whose tunnels end at the gateway. Only a request shows whether it can be reached.
  private func checkTerminatedServer() async throws(DiagnosisFailure) {
    let start = Instant.now
    let scheme: Scheme = server.port == Scheme.http.defaultPort ? .http : .https
    let answer = await Result { try await statusOfForwardedRequest(scheme: scheme) }
    let code = answer.failure?.code.rawValue ?? ""
    try checkConnection(by: .tunnel, failure: code.hasPrefix("tls_") ? nil : answer.failure, since: start)
    switch answer {
    case .success(let status):
      addStep(at: .serverTLS, "the gateway reads tunnels to it, and makes the requests; the server answers \(status)")
      report.summary =
        "\(server) can be reached. Programs are shown the gateway's certificate for it, and must trust that."
    case .failure(let error):
      throw DiagnosisFailure(at: code == "tls_certificate_error" ? .serverCertificate : .serverTLS, error)
    }
  }

  /// Checks the rule, the lookup and the connection. One request passes three hops, and its failure tells how far it
  /// got.
  private func checkConnection(by mode: ClientRoutes.RouteMode, failure: ClientError?, since start: Instant)
    throws(DiagnosisFailure)
  {
    func pass(_ hop: DiagnosisReport.Hop, unless isAtFault: (ClientError) -> Bool, _ detail: String)
      throws(DiagnosisFailure)
    {
      if let failure, isAtFault(failure) { throw DiagnosisFailure(at: hop, failure) }
      addStep(at: hop, detail)
    }
    let rule =
      switch mode {
      case .tunnel: "\(server) is open to you"
      case .forward: "\(server) is open to you, with single sign-on \(Self.signOnScope)"
      case .direct: "\(server.host) is reached directly, around the gateway"
      }
    let dialler = mode == .direct ? "this device" : "the gateway"
    let lookupCodes = ["dns_error", "dns_timeout", "address_prohibited"]
    try pass(
      .rule,
      unless: { mode != .direct && ($0.gatewayStatus ?? 0) < 500 && !lookupCodes.contains($0.code.rawValue) }, rule)
    try pass(.serverLookup, unless: { lookupCodes.contains($0.code.rawValue) }, "\(dialler) knows where to connect")
    try pass(.serverConnection, unless: { _ in true }, "\(dialler) has connected, after \(start.elapsedText)")
  }

  /// Returns the TLS versions that the server supports, each with the reason why the gateway blocks it, if it does.
  /// Returns nil if the server does not speak TLS.
  private func checkVersions(startingOn first: AsyncByteStream, by mode: ClientRoutes.RouteMode)
    async throws(DiagnosisFailure)
    -> [TLSVersion: String?]?
  {
    var supported: [TLSVersion: String?] = [:]
    var hasAnsweredInTLS = false
    var instead = "it closes the connection"
    // A server that answers with an older version than it was offered has none between the two.
    probes: for version in TLSVersion.allCases.reversed() where supported.keys.allSatisfy({ version < $0 }) {
      let byteStream: AsyncByteStream
      do { byteStream = version == .tls13 ? first : try await connect(by: mode) } catch {
        throw DiagnosisFailure(at: .serverTLS, error)
      }
      let hello = ProbeHello(version: version, host: server.host)
      switch await HelloProbe(of: hello, on: byteStream, timeout: Self.helloTimeout) {
      case .agreed(let chosen, let outcome):
        supported.updateValue(outcome, forKey: chosen)
        hasAnsweredInTLS = true
      case .refused: hasAnsweredInTLS = true
      case .otherProtocol(let start) where !hasAnsweredInTLS:
        instead = start.isEmpty ? "it answers in another protocol" : "it says \"\(start)\""
        break probes
      case .timedOut where !hasAnsweredInTLS:
        instead = "it does not answer a hello"
        break probes
      case .endedByGateway("plaintext_refused") where !hasAnsweredInTLS:
        throw DiagnosisFailure(
          at: .serverTLS, "plaintext_refused", "the server does not speak TLS, which its rule demands")
      case .endedByGateway(let outcome) where !hasAnsweredInTLS:
        throw DiagnosisFailure(at: .serverTLS, outcome, "the gateway ended the handshake")
      case .closed, .otherProtocol, .timedOut, .endedByGateway: break
      }
    }
    guard hasAnsweredInTLS else {
      if expectsTLS { throw DiagnosisFailure(at: .serverTLS, "not_tls", "there is none: \(instead)") }
      addStep(at: .serverTLS, "there is none: \(instead)")
      return nil
    }
    try reportVersions(supported)
    return supported
  }

  private func reportVersions(_ supported: [TLSVersion: String?]) throws(DiagnosisFailure) {
    report.tlsVersions = TLSVersion.allCases.map {
      DiagnosisReport.Version(
        version: $0.description, isSpoken: supported.keys.contains($0), blockedAs: supported[$0] ?? nil)
    }
    guard !supported.isEmpty else {
      throw DiagnosisFailure(at: .serverTLS, "tls_protocol_error", "it refuses every hello")
    }
    func list(blockedAs outcome: String? = nil) -> String {
      supported.filter { outcome == nil || $0.value == outcome }.keys.sorted().map(\.description).joined(
        separator: ", ")
    }
    let blocked = list(blockedAs: "tls_protocol_blocked")
    let withRC4 = list(blockedAs: "tls_cipher_blocked")
    let detail =
      "it speaks \(list())" + (blocked.isEmpty ? "" : "; the gateway blocks \(blocked)")
      + (withRC4.isEmpty ? "" : "; in \(withRC4) it prefers RC4, which the gateway blocks")
    guard blocked != list() else { throw DiagnosisFailure(at: .serverTLS, "tls_protocol_blocked", detail) }
    addStep(at: .serverTLS, detail)
  }

  private func checkCertificate(versions: [TLSVersion: String?]) async throws(DiagnosisFailure) {
    // Old versions are offered only where they are all that is left: a second handshake's failure would hide that of
    // the first.
    var configuration = session.configuration
    let hasCurrent = versions.contains { $0.key >= .tls12 && $0.value != "tls_protocol_blocked" }
    configuration.minimumTLSVersion = hasCurrent ? .tls12 : .tls10
    let router = RequestRouter(through: session.router.access, configuration: configuration)
    do {
      let tlsSummary = try await asTask(timeout: Self.handshakeTimeout) { [self] job in
        let attempt = job.newAttempt(RequestHead(connectingTo: server))
        let byteStream = try await router.openStream(to: server, isSecure: true, recordingIn: attempt)
        byteStream.finish()
        byteStream.close()
        return attempt.serverConnect?.details?.tlsSummary
      }
      addStep(at: .serverCertificate, "it is trusted for \(server.host)\(tlsSummary ?? "")")
    } catch {
      let error = ClientError(wrapping: error)
      guard error.code != .tlsCertificateError else { throw DiagnosisFailure(at: .serverCertificate, error) }
      // The probes offered RC4 and this handshake did not.
      guard versions.values.contains(nil) else {
        throw DiagnosisFailure(at: .serverTLS, "tls_cipher_blocked", "it takes no cipher other than RC4")
      }
      throw DiagnosisFailure(at: .serverTLS, error.code.rawValue, "a whole handshake fails: \(error)")
    }
  }

  /// Checks the server's certificate through a forwarded request. With single sign-on it is the gateway that must trust
  /// the server, which only a request can show.
  private func checkSignOn() async throws(DiagnosisFailure) {
    do {
      let status = try await statusOfForwardedRequest(scheme: .https)
      addStep(
        at: .serverCertificate,
        "the gateway trusts it, and signs you on for a forwarded request; the server answers \(status)")
    } catch {
      throw DiagnosisFailure(at: .serverCertificate, error)
    }
  }

  /// Has the gateway send the server an OPTIONS request. The refusal of a HEAD would lack its message.
  private func statusOfForwardedRequest(scheme: Scheme) async throws -> Int {
    try await asTask(timeout: Self.responseTimeout) { [self] job in
      let head = try RequestHead("OPTIONS", HTTPURL(origin: Origin(scheme: scheme, server: server), path: "/"))
      let exchange = try await gatewayClient.send(isRepeatable: true) { try await gatewayClient.start(head) }
      job.atEnd(exchange.close)
      guard exchange.gatewayOutcome == nil else { throw await exchange.readRefusal() }
      return exchange.head?.status ?? 0
    }
  }
}

extension Result {
  fileprivate var failure: ClientError? {
    if case .failure(let error) = self { ClientError(wrapping: error) } else { nil }
  }
}
