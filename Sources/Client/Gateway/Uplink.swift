import FoundationEssentials
import SallyportCrypto
import SallyportMetrics
import SallyportTransport
import SallyportWire

/// The multiplexed connection to the gateway. Another is opened only when the first is full or draining, or for a
/// `ConnectionOwner`.
@Network package final class Uplink {
  static let endpoints = "/.well-known/sallyport/"
  private nonisolated static let connectionLimit = 64
  /// A connection that doesn't answer a PING within this is closed, since a dead network says nothing.
  private static let probeInterval: Interval = .seconds(15)

  /// Asks the gateway to record what follows as probes, which are no sample of real traffic.
  var marksProbes = false
  private(set) var gateway: Gateway
  private var credential: GatewayCredential?
  private var profile: Task<TLSClientProfile, any Error>?
  private let pool = Pool(limit: connectionLimit, mayMultiplex: true)
  private let probe = Countdown()
  private var ownedPools: [ConnectionOwner: Pool] = [:]
  /// The address that answered last.
  private var preferred = 0
  private var changeCount = 0
  /// The last dial, until an attempt has put it on its record.
  private var unclaimedLeg: Leg?

  nonisolated init(to gateway: Gateway, as credential: GatewayCredential?) {
    self.gateway = gateway
    self.credential = credential
  }

  /// Holds for connections from now on. Streams that are running stay on theirs.
  func change(to gateway: Gateway, as credential: GatewayCredential?) {
    self.gateway = gateway
    self.credential = credential
    profile = nil
    changeCount += 1
    if preferred >= gateway.urls.count { preferred = 0 }
    close()
  }

  /// Holds for connections from now on.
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

  private var allPools: [Pool] { [pool] + ownedPools.values }

  private func pool(of owner: ConnectionOwner?) -> Pool {
    guard let owner else { return pool }
    if let known = ownedPools[owner] { return known }
    let owned = Pool(limit: Self.connectionLimit, mayMultiplex: owner.httpProtocol == .h2)
    ownedPools[owner] = owned
    return owned
  }

  /// Whether `trust` would take the gateway that is connected now.
  func wouldAcceptGateway(under trust: Trust) -> Bool {
    guard let server = pool.connections.last?.verifiedServer, let profile = try? trust.profile() else { return false }
    return profile.objection(to: server) == nil
  }

  /// The dial that was under way at or after `start`. Only one attempt gets a dial that succeeded.
  func claimLeg(since start: Instant) -> Leg? {
    guard let leg = unclaimedLeg else { return nil }
    guard let end = leg.dates.connectEndDate else { return pool.connections.isEmpty ? leg : nil }
    unclaimedLeg = nil
    return end >= start ? leg : nil
  }

  /// Starts a CONNECT or a request that the gateway is to forward.
  func start(_ head: RequestHead, for owner: ConnectionOwner? = nil) async throws -> Exchange {
    try await start(for: owner) { gateway in
      // The gateway would take this for the client's own call, which a redirect must not be able to make.
      guard head.scheme != .https || head.target?.host != gateway.host || !String(head.path).hasPrefix(Self.endpoints)
      else { throw ClientError(.notAllowed, "a request may not be sent to the gateway's own endpoints") }
      return head
    }
  }

  /// - Parameter request: Makes the head, given the gateway that it will go to.
  func start(for owner: ConnectionOwner? = nil, _ request: (Endpoint) throws -> RequestHead) async throws -> Exchange {
    let (connection, isNew) = try await pool(of: owner).connection { try await dial(owner?.httpProtocol ?? .h2) }
    guard let gateway = connection.gateway else { throw ClientError(.unprocessed) }
    var head = try request(gateway)
    if case .token(let token) = credential {
      let secret = String(token.trimmingPrefix(while: \.isWhitespace).prefix { !$0.isWhitespace })
      head.fields.append("Proxy-Authorization", "Bearer \(secret)")
    }
    if marksProbes { head.fields.append("Sallyport-Probe", "?1") }
    try head.checkSizeForSharedConnection()
    let exchange = Exchange(connection.openStream(), mayBeStale: !isNew)
    exchange.onHead = { [weak self] in if self?.callsForAnotherGateway($0) == true { self?.leave(gateway) } }
    exchange.start(with: head)
    return exchange
  }

  /// Waits for the head of the answer. Asks again where the connection was one that the gateway had closed, and asks
  /// the others where a gateway has lost its registry.
  /// - Parameter source: Where the request's body is read from. Nothing is repeated once that can't rewind.
  func answer(toRepeatable isRepeatable: Bool, bodyFrom source: Conduit? = nil, _ start: () async throws -> Exchange)
    async throws -> Exchange
  {
    var hasWholeBody: Bool { source?.canRewind ?? true }
    var triesLeft = 3
    var othersLeft = gateway.urls.count - 1
    while true {
      let exchange = try await start()
      do {
        _ = try await exchange.response()
        guard othersLeft > 0, callsForAnotherGateway(exchange), hasWholeBody else { return exchange }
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

  /// The bytes of a connection that the gateway has made to `server`.
  func tunnel(to server: Endpoint) async throws -> Exchange {
    let exchange = try await answer(toRepeatable: true) { try await start(RequestHead(connectingTo: server)) }
    guard exchange.head?.isSuccess == true else { throw await exchange.refusal() }
    return exchange
  }

  /// An activation, which alone has no credential, is refused without an outcome.
  private func callsForAnotherGateway(_ exchange: Exchange) -> Bool {
    exchange.head?.status == 503
      && (credential == nil || exchange.gatewayOutcome == ClientError.Code.registryUnavailable.rawValue)
  }

  /// Of the streams that one gateway refuses together, only the first moves on. With a single address, a new connection
  /// lets a load balancer choose again.
  private func leave(_ server: Endpoint) {
    guard let servers = try? gateway.servers(), servers[preferred] == server else { return }
    preferred = (preferred + 1) % servers.count
    close()
  }

  /// A connection that was made for an earlier gateway or credential is of no use.
  private func dial(_ httpProtocol: HTTPProtocol) async throws -> ServerConnection {
    while true {
      let changesBefore = changeCount
      let (connection, index) = try await dialInTurn(httpProtocol)
      if changeCount == changesBefore {
        preferred = index
        if connection.isMultiplexed { probe.start(Self.probeInterval, then: probeConnections) }
        return connection
      }
      connection.retire()
    }
  }

  private func dialInTurn(_ httpProtocol: HTTPProtocol) async throws -> (ServerConnection, index: Int) {
    let servers = try gateway.servers()
    let gateway = gateway
    let task = profile ?? makeProfile()
    profile = task
    var failure = ClientError.cancelled
    var turns = ArraySlice(servers.indices[preferred...]) + servers.indices[..<preferred]
    var secondChances = Set(servers.indices)
    while let index = turns.popFirst() {
      let route = try await gateway.route(to: servers[index], tls: task.value, httpProtocol: httpProtocol)
      let leg = Leg()
      unclaimedLeg = leg
      do {
        let link = try await leg.connect(along: route)
        let connection = try await ServerConnection.speakingHTTP(over: link, toGateway: servers[index])
        if connection.hasRoom { return (connection, index) }
        // A process that has begun to drain took the connection. After an upgrade, another answers at that address.
        connection.retire()
        if secondChances.remove(index) != nil { turns.append(index) }
        failure = ClientError(
          .gatewayUnreachable, "the gateway at \(route.server) is shutting down, or does not know this certificate")
      } catch {
        failure = ClientError(reachingGateway: route, error)
        if failure.code == .cancelled { break }
      }
    }
    throw failure
  }

  private func makeProfile() -> Task<TLSClientProfile, any Error> {
    Task { [trust = gateway.trust, credential] in
      try await blocking {
        guard case .certificate(let certificate, let key) = credential else { return try trust.profile() }
        // Shown whatever its dates, since an expired one can still be renewed.
        return try TLSClientProfile(
          like: trust.profile(), presenting: Credential(certificate: certificate, key: key), pins: [])
      }
    }
  }

  private func probeConnections() {
    let connections = allPools.flatMap(\.connections)
    for connection in connections { connection.probe(timeout: Self.probeInterval) }
    if !connections.isEmpty { probe.start(Self.probeInterval, then: probeConnections) }
  }
}

extension Exchange {
  func mayRepeat(after error: ClientError, isIdempotent: Bool) -> Bool {
    let wasStale = mayBeStale && responseStart == nil && error.code == .connectionTerminated
    // A gateway that loses its registry also says so of requests that it has passed on already.
    return error.isUnprocessed || (isIdempotent && (wasStale || error.code == .registryUnavailable))
  }
}

extension ClientError.Code {
  /// The gateway has lost the database that it shares with others, and admits nobody.
  public static let registryUnavailable = ClientError.Code(rawValue: "registry_unavailable")
}
