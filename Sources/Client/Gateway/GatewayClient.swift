import FoundationEssentials
import SallyportCrypto
import SallyportDeviceCore
import SallyportDeviceProtocol
import SallyportMetrics
import SallyportTransport
package import SallyportWire

/// The multiplexed connection to the gateway. Another is opened only when the first is full or draining, or for a
/// `ConnectionOwner`.
@NetworkActor package final class GatewayClient {
  private nonisolated static let connectionLimit = 64
  /// How often a change of network may start a dial again. Addresses that keep changing must not stop a slow one for
  /// good.
  private static let dialRestartLimit = 3
  /// The pause after a failed attempt to dial beside a suspect connection.
  private static let redialPause: Duration = .milliseconds(500)

  /// What answers in place of a gateway, if this is a simulation's client.
  nonisolated let simulator: (any GatewaySimulator)?
  nonisolated let clock: any ClientClock
  /// Whether any request has left, so that a gateway may have acted on it.
  private(set) var hasSentRequest = false
  /// Whether the gateway is asked to record requests as probes, which are no sample of real traffic.
  package var marksProbes = false
  package private(set) var gateway: Gateway
  private var credential: GatewayCredential?
  private var proxyAuthorization: String?
  private var profile: Task<TLSClientProfile, any Error>?
  private let pool = ClientConnectionPool(limit: connectionLimit, mayMultiplex: true)
  private lazy var monitor = LivenessMonitor()
  private let monitorTimer = LoopTimer()
  /// The machine's network at the monitor's last tick.
  private var network: NetworkState?
  /// The attempt to get a working connection while another is suspect.
  private var redial: Task<Void, Never>?
  private var ownedPools: [ConnectionOwner: ClientConnectionPool] = [:]
  /// The index of the gateway address that answered last.
  private var preferred = 0
  private var changeCount = 0
  /// The last connect attempt, until a request has put it in its record.
  private var unclaimedConnect: ConnectAttempt?

  nonisolated init(to gateway: Gateway, as credential: GatewayCredential?, simulator: (any GatewaySimulator)?) {
    self.gateway = gateway
    self.credential = credential
    self.simulator = simulator
    clock = simulator?.clock ?? SystemClock()
    proxyAuthorization = credential?.proxyAuthorization
  }

  /// Sets the gateway and the credential for new connections. Running streams stay on their old ones.
  func change(to gateway: Gateway, as credential: GatewayCredential?) {
    self.gateway = gateway
    self.credential = credential
    proxyAuthorization = credential?.proxyAuthorization
    profile = nil
    changeCount += 1
    if preferred >= gateway.urls.count { preferred = 0 }
    close()
  }

  /// Sets the CAs that new connections trust.
  func trust(_ trust: Trust) {
    gateway.trust = trust
    profile = nil
  }

  func close() {
    for pool in allPools { pool.retireAll() }
  }

  func closeConnections(of owner: ConnectionOwner) {
    ownedPools.removeValue(forKey: owner)?.retireAll()
  }

  private var allPools: [ClientConnectionPool] { [pool] + ownedPools.values }

  private func pool(of owner: ConnectionOwner?) -> ClientConnectionPool {
    guard let owner else { return pool }
    if let known = ownedPools[owner] { return known }
    let owned = ClientConnectionPool(limit: Self.connectionLimit, mayMultiplex: owner.httpProtocol.isMultiplexed)
    ownedPools[owner] = owned
    return owned
  }

  /// Whether `trust` would accept the gateway that is connected now.
  func wouldAcceptGateway(under trust: Trust) -> Bool {
    guard let server = pool.connections.last?.verifiedServer, let profile = try? trust.profile() else { return false }
    return profile.rejection(of: server) == nil
  }

  /// Returns the connect attempt that was under way at or after `start`. One that succeeded is given to only one
  /// request.
  func claimConnectAttempt(since start: Instant) -> ConnectAttempt? {
    guard let connectAttempt = unclaimedConnect else { return nil }
    guard let end = connectAttempt.dates.connectEndDate else { return pool.connections.isEmpty ? connectAttempt : nil }
    unclaimedConnect = nil
    return end >= start ? connectAttempt : nil
  }

  /// Connects, and returns the gateway that answers.
  func findGateway() async throws -> Endpoint {
    if let simulator {
      try simulator.openStream(as: credential).close()
      return simulator.endpoint
    }
    guard let gateway = try await connection(for: nil).connection.gateway else { throw ClientError(.unprocessed) }
    return gateway
  }

  /// Starts a CONNECT or a request that the gateway is to forward.
  package func start(_ head: RequestHead, for owner: ConnectionOwner? = nil) async throws -> ClientExchange {
    try await start(for: owner) { gateway in
      // The gateway would take this for the client's own call, which a redirect must not be able to make.
      guard head.scheme != .https || head.target?.host != gateway.host || !head.path.starts(with: DeviceEndpoint.prefix)
      else { throw ClientError(.notAllowed, "a request may not be sent to the gateway's own endpoints") }
      return head
    }
  }

  /// Starts a request on a connection to the gateway.
  /// - Parameter request: Makes the head, given the gateway that it will go to.
  func start(for owner: ConnectionOwner? = nil, _ request: (Endpoint) throws -> RequestHead) async throws
    -> ClientExchange
  {
    if let simulator {
      let head = try completed(request(simulator.endpoint))
      return start(head, on: try simulator.openStream(as: credential), mayBeStale: false)
    }
    let (connection, isNew) = try await connection(for: owner)
    guard let gateway = connection.gateway else { throw ClientError(.unprocessed) }
    let exchange = start(try completed(request(gateway)), on: connection.openStream(), mayBeStale: !isNew)
    exchange.onHead = { [weak self] in if self?.requiresFailover($0) == true { self?.failOver(from: gateway) } }
    return exchange
  }

  /// Adds the headers that are for the gateway, and throws if the head is then too large.
  private func completed(_ head: consuming RequestHead) throws(ClientError) -> RequestHead {
    if let proxyAuthorization { head.fields.append("Proxy-Authorization", proxyAuthorization) }
    if marksProbes { head.fields.append(.probe, SallyportHeader.enabled) }
    try head.checkSizeForSharedConnection()
    return head
  }

  private func start(_ head: RequestHead, on stream: any OutgoingStream, mayBeStale: Bool) -> ClientExchange {
    let exchange = ClientExchange(stream, mayBeStale: mayBeStale)
    hasSentRequest = true
    exchange.start(with: head)
    return exchange
  }

  /// Starts a request and waits for the head of its response. It sends the request again if the gateway had closed the
  /// connection, and tries the other gateways if this one has lost its registry.
  /// - Parameter source: Where the request's body is read from. Nothing is repeated once that can't rewind.
  package func send(
    isRepeatable: Bool, bodyFrom source: AsyncByteStream? = nil, _ start: () async throws -> ClientExchange
  )
    async throws -> ClientExchange
  {
    var hasWholeBody: Bool { source?.canRewind ?? true }
    var triesLeft = 3
    var othersLeft = gateway.urls.count - 1
    while true {
      let exchange = try await start()
      do {
        _ = try await exchange.response()
        guard othersLeft > 0, requiresFailover(exchange), hasWholeBody else { return exchange }
        exchange.close()
        othersLeft -= 1
      } catch let error as ClientError {
        exchange.close()
        triesLeft -= 1
        guard triesLeft > 0, exchange.mayRepeat(after: error, isIdempotent: isRepeatable), hasWholeBody else {
          throw error
        }
      }
    }
  }

  /// Opens a tunnel through the gateway to `server`.
  /// - Parameter isForOwnTLS: Whether the library itself will speak in it. Then the gateway refuses the CONNECT even for
  ///   a terminated server, where it would tell a browser inside the tunnel.
  func tunnel(to server: Endpoint, isForOwnTLS: Bool = false, urgency: UInt8 = Priority.defaultUrgency) async throws
    -> ClientExchange
  {
    var head = RequestHead(connectingTo: server)
    if isForOwnTLS { head.fields.append(.timing, SallyportHeader.enabled) }
    if urgency != Priority.defaultUrgency {
      head.fields.append("Priority", Priority(urgency: Int(urgency), isIncremental: true).headerValue)
    }
    let exchange = try await send(isRepeatable: true) { [head] in try await start(head) }
    guard exchange.head?.isSuccess == true else { throw await exchange.readRefusal() }
    return exchange
  }

  /// Whether the response says that the gateway has lost its registry. An activation, which is the only call without a
  /// credential, is refused without an outcome.
  private func requiresFailover(_ exchange: ClientExchange) -> Bool {
    exchange.head?.status == 503
      && (credential == nil || exchange.gatewayOutcome == ClientError.Code.registryUnavailable.rawValue)
  }

  /// Moves on to the next gateway address. When one gateway refuses several streams together, only the first causes a
  /// move. With a single address, a new connection lets a load balancer choose again.
  private func failOver(from server: Endpoint) {
    guard let servers = try? gateway.servers(), servers[preferred] == server else { return }
    preferred = (preferred + 1) % servers.count
    close()
  }

  /// Returns a connection that has room, and is not suspected of being dead.
  private func connection(for owner: ConnectionOwner?) async throws -> (connection: ServerConnection, isNew: Bool) {
    let pool = pool(of: owner)
    pool.isSuspect = monitor.isSuspect
    return try await pool.connection { try await dial(owner?.httpProtocol ?? .h2) }
  }

  /// Connects to a gateway. It discards a connection that was made for an earlier gateway or credential, and dials
  /// again.
  private func dial(_ httpProtocol: HTTPProtocol) async throws -> ServerConnection {
    while true {
      let changesBefore = changeCount
      let (connection, index) = try await dialWithFailover(httpProtocol)
      if changeCount == changesBefore {
        preferred = index
        if monitor.isEmpty { monitorTimer.start(after: LivenessMonitor.tickInterval, action: checkConnections) }
        monitor.add(connection)
        return connection
      }
      connection.retire()
    }
  }

  private func dialWithFailover(_ httpProtocol: HTTPProtocol) async throws -> (ServerConnection, index: Int) {
    let servers = try gateway.servers()
    let gateway = gateway
    let task = profile ?? makeProfile()
    profile = task
    var failure = ClientError.cancelled
    var candidates = ArraySlice(servers.indices[preferred...]) + servers.indices[..<preferred]
    var retryable = Set(servers.indices)
    var restartsLeft = Self.dialRestartLimit
    while let index = candidates.popFirst() {
      let route = try await gateway.route(to: servers[index], tls: task.value, httpProtocol: httpProtocol)
      let connectAttempt = ConnectAttempt()
      connectAttempt.endsOnNetworkChange = restartsLeft > 0
      unclaimedConnect = connectAttempt
      do {
        let established = try await connectAttempt.connect(along: route)
        let connection = try await ServerConnection.startHTTP(over: established, toGateway: servers[index])
        if connection.hasRoom { return (connection, index) }
        // A process that has begun to drain took the connection. After an upgrade, another answers at that address.
        connection.retire()
        if retryable.remove(index) != nil { candidates.append(index) }
        failure = ClientError(
          .gatewayUnreachable, "the gateway at \(route.server) is shutting down, or does not know this certificate")
        failure.wasConnected = true
      } catch is ConnectAttempt.NetworkChanged {
        restartsLeft -= 1
        candidates.insert(index, at: candidates.startIndex)
      } catch {
        let wasAnyConnected = failure.wasConnected
        failure = ClientError(reachingGateway: route, error)
        if wasAnyConnected { failure.wasConnected = true }
        if failure.code == .cancelled { break }
      }
    }
    throw failure
  }

  private func makeProfile() -> Task<TLSClientProfile, any Error> {
    Task { [trust = gateway.trust, credential] in
      try await blocking {
        guard case .certificate(let certificate, let key) = credential else { return try trust.profile() }
        // The certificate is presented even if it has expired, since it can still be renewed.
        return try TLSClientProfile(
          like: trust.profile(), presenting: CertifiedKey(certificate: certificate, key: key), pins: [])
      }
    }
  }

  private func checkConnections() {
    let current = NetworkState(addresses: (try? IPAddress.interfaceAddresses()) ?? [], date: Date(), instant: .now)
    if let network, current.hasChanged(since: network) { monitor.noteNetworkChange() }
    network = current
    monitor.tick()
    if !monitor.isEmpty { monitorTimer.start(after: LivenessMonitor.tickInterval, action: checkConnections) }
    guard monitor.needsNewConnection else { return redial.take()?.cancel() ?? () }
    redial = redial ?? Task { await redialUntilCancelled() }
  }

  private func redialUntilCancelled() async {
    while !Task.isCancelled {
      _ = try? await connection(for: nil)
      try? await Task.sleep(for: Self.redialPause)
    }
  }
}

extension GatewayCredential {
  /// The value of `Proxy-Authorization`, if this is a token. It has only the token's first word.
  fileprivate var proxyAuthorization: String? {
    guard case .token(let token) = self else { return nil }
    return "Bearer \(token.trimmingPrefix(while: \.isWhitespace).prefix { !$0.isWhitespace })"
  }
}

extension ClientExchange {
  func mayRepeat(after error: ClientError, isIdempotent: Bool) -> Bool {
    let wasStale = (mayBeStale || error.isPeerLost) && responseStart == nil && error.code == .connectionTerminated
    // A gateway that loses its registry also says so of requests that it has passed on already.
    return error.isUnprocessed || (isIdempotent && (wasStale || error.code == .registryUnavailable))
  }
}

extension RequestHead {
  /// The largest head that is sent to a gateway. With HPACK's overhead, it still fits the frames that a gateway takes
  /// at its lowest `head_size`.
  package static let largestForGateway = 128 << 10
  private static let longestText = 64 << 10

  /// Throws if the head is too large. Beyond these sizes nghttp2 ends the whole connection, and with it every other
  /// task, instead of refusing one request.
  func checkSizeForSharedConnection() throws(ClientError) {
    let hasLongField = fields.all.contains { max($0.name.count, $0.value.count) > Self.longestText }
    let hasLongLine = [methodRange, authorityRange, pathRange].contains { $0.count > Self.longestText }
    guard !hasLongField, !hasLongLine, fields.all.text.count <= Self.largestForGateway else {
      throw ClientError(.headTooLarge, "a request's head may have 128 KiB, and its URL or one field 64 KiB")
    }
  }
}
