import SallyportMetrics
import SallyportPolicy
import SallyportTransport
import SallyportWire

// The hops from the gateway's rule to the server's certificate.

extension Diagnosis {
  /// A server that waits for a line of text never answers a hello.
  private static let patienceForHello: Interval = .seconds(4)
  private static let patienceForHandshake: Duration = .seconds(8)
  private static let patienceForResponse: Duration = .seconds(30)

  /// The gateway can add nothing inside a tunnel.
  private static let waysOfSignOn: String =
    "for fetch, the client library and http:// URLs, but not inside a tunnel, as for a browser's https:// URLs"

  func examineServer(by way: ClientRoutes.RouteMode) async throws(Finding) {
    let first = try await examineConnection(by: way)
    guard let versions = try await examineVersions(startingOn: first, by: way) else {
      report.summary = "\(server) can be reached. It does not start with TLS, so no certificate was checked."
      return
    }
    if way == .forward { try await examineSignOn() } else { try await examineCertificate(versions: versions) }
    report.summary = "\(server) can be reached, and its certificate is trusted."
    if way == .forward { report.summary += " Single sign-on works \(Self.waysOfSignOn)." }
    if versions.allSatisfy({ $0.key < .tls12 || $0.value != nil }) {
      report.remedy = "Have the server's owner turn on TLS 1.3: most programs refuse versions before 1.2."
    }
  }

  private func connect(by way: ClientRoutes.RouteMode) async throws -> Conduit {
    try await asTask { [self] job in
      var head = RequestHead(connectingTo: server)
      guard way != .direct else {
        return try await session.router.conduit(to: server, isSecure: false, noting: job.newAttempt(head))
      }
      head.fields.append("Sallyport-Objection", "?1")
      let exchange = try await uplink.answer(toRepeatable: true) { try await uplink.start(head) }
      guard exchange.head?.isSuccess == true else { throw await exchange.refusal() }
      return exchange
    }
  }

  /// One CONNECT passes three hops, and its outcome tells how far it got.
  private func examineConnection(by way: ClientRoutes.RouteMode) async throws(Finding) -> Conduit {
    let start = Instant.now
    let result = await Result { try await connect(by: way) }
    func pass(_ hop: Report.Hop, unless isAtFault: (ClientError) -> Bool, _ detail: String) throws(Finding) {
      if case .failure(let error) = result, isAtFault(ClientError(wrapping: error)) { throw Finding(at: hop, error) }
      note(at: hop, detail)
    }
    let (rule, dialler) =
      switch way {
      case .tunnel: ("\(server) is open to you", "the gateway")
      case .forward: ("\(server) is open to you, with single sign-on \(Self.waysOfSignOn)", "the gateway")
      case .direct: ("\(server.host) is reached directly, around the gateway", "this device")
      }
    let ofLookup = ["dns_error", "dns_timeout", "address_prohibited"]
    try pass(
      .rule,
      unless: { way != .direct && ($0.gatewayStatus ?? 0) < 500 && !ofLookup.contains($0.code.rawValue) }, rule)
    try pass(.serverLookup, unless: { ofLookup.contains($0.code.rawValue) }, "\(dialler) knows where to connect")
    try pass(.serverConnection, unless: { _ in true }, "\(dialler) has connected, after \(start.timeSince)")
    do { return try result.get() } catch { throw Finding(at: .serverConnection, error) }
  }

  /// Gives the versions that the server speaks, each with why the gateway blocks it. Nil if it does not speak TLS.
  private func examineVersions(startingOn first: Conduit, by way: ClientRoutes.RouteMode) async throws(Finding)
    -> [TLSVersion: String?]?
  {
    var spoken: [TLSVersion: String?] = [:]
    var hasAnsweredInTLS = false
    var instead = "it closes the connection"
    // A server that answers with an older version than it was offered has none between the two.
    trials: for version in TLSVersion.allCases.reversed() where spoken.keys.allSatisfy({ version < $0 }) {
      let conduit: Conduit
      do { conduit = version == .tls13 ? first : try await connect(by: way) } catch {
        throw Finding(at: .serverTLS, error)
      }
      let hello = TrialHello(version: version, host: server.host)
      switch await Trial(of: hello, on: conduit, patience: Self.patienceForHello) {
      case .agreed(let chosen, let outcome):
        spoken.updateValue(outcome, forKey: chosen)
        hasAnsweredInTLS = true
      case .refused: hasAnsweredInTLS = true
      case .otherProtocol(let start) where !hasAnsweredInTLS:
        instead = start.isEmpty ? "it answers in another protocol" : "it says \"\(start)\""
        break trials
      case .silence where !hasAnsweredInTLS:
        instead = "it does not answer a hello"
        break trials
      case .objection("plaintext_refused") where !hasAnsweredInTLS:
        throw Finding(at: .serverTLS, "plaintext_refused", "the server does not speak TLS, which its rule demands")
      case .objection(let outcome) where !hasAnsweredInTLS:
        throw Finding(at: .serverTLS, outcome, "the gateway ended the handshake")
      case .closed, .otherProtocol, .silence, .objection: break
      }
    }
    guard hasAnsweredInTLS else {
      if expectsTLS { throw Finding(at: .serverTLS, "not_tls", "there is none: \(instead)") }
      note(at: .serverTLS, "there is none: \(instead)")
      return nil
    }
    try judge(spoken)
    return spoken
  }

  private func judge(_ spoken: [TLSVersion: String?]) throws(Finding) {
    report.tlsVersions = TLSVersion.allCases.map {
      Report.Version(version: $0.description, isSpoken: spoken.keys.contains($0), blockedAs: spoken[$0] ?? nil)
    }
    guard !spoken.isEmpty else { throw Finding(at: .serverTLS, "tls_protocol_error", "it refuses every hello") }
    func list(blockedAs outcome: String? = nil) -> String {
      spoken.filter { outcome == nil || $0.value == outcome }.keys.sorted().map(\.description).joined(separator: ", ")
    }
    let blocked = list(blockedAs: "tls_protocol_blocked")
    let withRC4 = list(blockedAs: "tls_cipher_blocked")
    let detail =
      "it speaks \(list())" + (blocked.isEmpty ? "" : "; the gateway blocks \(blocked)")
      + (withRC4.isEmpty ? "" : "; in \(withRC4) it prefers RC4, which the gateway blocks")
    guard blocked != list() else { throw Finding(at: .serverTLS, "tls_protocol_blocked", detail) }
    note(at: .serverTLS, detail)
  }

  private func examineCertificate(versions: [TLSVersion: String?]) async throws(Finding) {
    // Old versions only where they are all that is left: a second handshake's failure would hide that of the first.
    var configuration = session.configuration
    let hasCurrent = versions.contains { $0.key >= .tls12 && $0.value != "tls_protocol_blocked" }
    configuration.minimumTLSVersion = hasCurrent ? .tls12 : .tls10
    let router = Router(through: session.router.access, configuration: configuration)
    do {
      let agreement = try await asTask(timeout: Self.patienceForHandshake) { [self] job in
        let attempt = job.newAttempt(RequestHead(connectingTo: server))
        let conduit = try await router.conduit(to: server, isSecure: true, noting: attempt)
        conduit.finish()
        conduit.close()
        return attempt.serverLeg?.details?.agreement
      }
      note(at: .serverCertificate, "it is trusted for \(server.host)\(agreement ?? "")")
    } catch {
      let error = ClientError(wrapping: error)
      guard error.code != .tlsCertificateError else { throw Finding(at: .serverCertificate, error) }
      // The trials offered RC4 and this handshake did not.
      guard versions.values.contains(nil) else {
        throw Finding(at: .serverTLS, "tls_cipher_blocked", "it takes no cipher other than RC4")
      }
      throw Finding(at: .serverTLS, error.code.rawValue, "a whole handshake fails: \(error)")
    }
  }

  /// With single sign-on it is the gateway that must trust the server, which only a request can show. The refusal
  /// of a HEAD would lack its sentence.
  private func examineSignOn() async throws(Finding) {
    do {
      let status = try await asTask(timeout: Self.patienceForResponse) { [self] job in
        let head = try RequestHead("OPTIONS", Target(origin: Origin(scheme: .https, server: server), path: "/"))
        let exchange = try await uplink.answer(toRepeatable: true) { try await uplink.start(head) }
        job.atEnd(exchange.close)
        guard exchange.gatewayOutcome == nil else { throw await exchange.refusal() }
        return exchange.head?.status ?? 0
      }
      note(
        at: .serverCertificate,
        "the gateway trusts it, and signs you on for a forwarded request; the server answers \(status)")
    } catch {
      throw Finding(at: .serverCertificate, error)
    }
  }
}
