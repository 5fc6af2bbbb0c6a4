import SallyportCrypto
import SallyportMetrics
import SallyportPolicy
import SallyportTransport
package import SallyportWire

/// Sends each request of one session its way: forwarded by the gateway, inside a tunnel, or direct.
@Network package final class Router {
  private struct Key: Hashable {
    let origin: Origin
    let way: ClientRoutes.RouteMode
    /// A switch of protocols needs HTTP/1.1, and takes its connection with it.
    let switchesProtocols: Bool
    let needsHTTP1: Bool
    /// Set for connections that only one of the agent's callers may use.
    let owner: ConnectionOwner?
  }

  private static let bindingLimit = 1024

  let access: any Access
  private let configuration: SessionConfiguration
  private let turnstile: Turnstile
  /// The session itself. It shares its connection to the gateway with the device's other sessions.
  private let sessionOwner = ConnectionOwner(speaking: .h2)
  private var pools: [Key: Pool] = [:]
  private var http1OnlyServers = HTTP1OnlyServers()
  /// That of the certificate which each origin has shown last, for Kerberos tokens.
  private(set) var channelBindings: [Origin: [UInt8]] = [:]
  private var profile: (task: Task<TLSClientProfile, any Error>, identities: Int)?

  nonisolated init(through access: any Access, configuration: SessionConfiguration) {
    self.access = access
    self.configuration = configuration
    turnstile = Turnstile(limit: configuration.maximumConnectionsPerHost)
  }

  func close() {
    for pool in pools.values { pool.retireAll() }
    closeConnections(of: sessionOwner)
  }

  func closeConnections(of owner: ConnectionOwner) {
    guard owner.hasConnections else { return }
    access.uplink.closeConnections(of: owner)
    for (key, pool) in pools where key.owner == owner { pool.retireAll() }
  }

  /// Sends the head. The caller sends the body, if the head announces one.
  /// - Parameter caller: One of the agent's callers, which all share one session.
  func start(_ head: RequestHead, to origin: Origin, for caller: ConnectionOwner? = nil, noting attempt: Attempt)
    async throws -> Exchange
  {
    defer { attempt.noteGateway(access.uplink) }
    let way = try await access.way(to: origin.server, since: attempt.start)
    attempt.isDirect = way == .direct
    guard !way.isForwarded(origin) else {
      return attempt.note(try await forward(head, to: origin, for: caller, noting: attempt))
    }
    let owner = caller?.claims(head, to: origin) == true ? caller : nil
    let key = Key(
      origin: origin, way: way, switchesProtocols: head.upgrade != nil && owner == nil,
      needsHTTP1: head.upgrade != nil || owner != nil || http1OnlyServers.expiry(of: origin.server) != nil, owner: owner
    )
    let (connection, isNew) = try await pool(for: key).connection {
      let link = try await link(
        to: origin.server, way: way, isSecure: origin.scheme == .https,
        httpProtocol: key.needsHTTP1 ? .http1 : nil, noting: attempt)
      do { return try await ServerConnection.speakingHTTP(over: link) } catch {
        throw ClientError(reaching: origin.server, error)
      }
    }
    if channelBindings.count >= Self.bindingLimit { channelBindings = [:] }
    channelBindings[origin] = connection.verifiedServer?.channelBinding
    let exchange = Exchange(connection.openStream(), mayBeStale: !isNew)
    exchange.onHTTP1Required = { [weak self] in self?.http1OnlyServers.insert(origin.server) }
    exchange.start(with: head)
    return attempt.note(exchange)
  }

  /// A connection of the caller's own.
  package func conduit(to server: Endpoint, isSecure: Bool, noting attempt: Attempt) async throws -> Conduit {
    defer { attempt.noteGateway(access.uplink) }
    let way = try await access.way(to: server, since: attempt.start)
    attempt.isDirect = way == .direct
    guard isSecure || way == .direct else {
      // The exchange itself is the conduit, since it may hold a server's greeting already.
      let leg = Leg.throughTunnel()
      attempt.serverLeg = leg
      let tunnel = try await access.uplink.tunnel(to: server)
      leg.opened(on: tunnel.details)
      return tunnel
    }
    return Conduit(
      try await link(to: server, way: way, isSecure: isSecure, httpProtocol: nil, alpn: false, noting: attempt).stream)
  }

  /// Starts TLS on a conduit that has been plain so far.
  func secure(_ plain: Conduit, to server: Endpoint, noting attempt: Attempt) async throws -> Conduit {
    var route = Route(to: server, tls: try await tlsProfile())
    route.namesProtocols = false
    guard let details = attempt.serverLeg?.details else { throw ClientError.cancelled }
    do {
      return Conduit(
        try await Leg().connect(along: route, over: EstablishedConnection(tunnel: plain.surrender(), on: details))
          .stream)
    } catch {
      throw ClientError(reaching: server, error)
    }
  }

  private func forward(_ head: RequestHead, to origin: Origin, for caller: ConnectionOwner?, noting attempt: Attempt)
    async throws -> Exchange
  {
    let claimant = caller ?? sessionOwner
    let owner = claimant.claims(head, to: origin) ? claimant : nil
    var head = head
    if caller != nil { head.fields.appendSpellings() }
    if attempt.asksForTiming { head.fields.append("Sallyport-Timing", "?1") }
    attempt.isForwarded = true
    guard attempt.takesTurn else { return try await access.uplink.start(head, for: owner) }
    try await turnstile.enter(origin)
    do {
      let exchange = try await access.uplink.start(head, for: owner)
      exchange.onClose = { [turnstile] in turnstile.leave(origin) }
      return exchange
    } catch {
      turnstile.leave(origin)
      throw error
    }
  }

  private func pool(for key: Key) -> Pool {
    if let pool = pools[key] { return pool }
    let pool = Pool(
      limit: key.switchesProtocols ? .max : configuration.maximumConnectionsPerHost,
      mayMultiplex: key.origin.scheme == .https && !key.needsHTTP1)
    pool.onClose = { [weak self, unowned pool] in if self?.pools[key] === pool { self?.pools[key] = nil } }
    pools[key] = pool
    return pool
  }

  /// As at the gateway, TLS 1.0 and 1.1 are offered only in a second handshake, which alone gets their weaker settings.
  private func link(
    to server: Endpoint, way: ClientRoutes.RouteMode, isSecure: Bool, httpProtocol: HTTPProtocol?, alpn: Bool = true,
    noting attempt: Attempt
  ) async throws -> EstablishedConnection {
    let tls = isSecure ? try await tlsProfile() : nil
    var route =
      way == .direct
      ? try access.uplink.gateway.route(to: server, tls: tls, httpProtocol: httpProtocol)
      : Route(to: server, tls: tls, httpProtocol: httpProtocol)
    route.namesProtocols = alpn
    func link(offering offer: TLSClientProfile.Offer) async throws -> EstablishedConnection {
      let leg = way == .direct ? Leg() : Leg.throughTunnel()
      attempt.serverLeg = leg
      guard way != .direct else { return try await leg.connect(along: route, offer: offer) }
      let tunnel = try await access.uplink.tunnel(to: server)
      return try await leg.connect(
        along: route, offer: offer, over: EstablishedConnection(tunnel: tunnel.surrender(), on: tunnel.details))
    }

    do {
      do {
        return try await link(offering: configuration.maximumTLSVersion < .tls12 ? .legacy : .current)
      } catch DialFailure.tls(let failure)
        where failure.cause != .certificate && tls?.hasLegacyOffer == true && configuration.maximumTLSVersion >= .tls12
      {
        return try await link(offering: .legacy)
      }
    } catch {
      throw ClientError(reaching: server, error)
    }
  }

  /// Made again when the app has imported or removed a client certificate.
  private func tlsProfile() async throws -> TLSClientProfile {
    let configuration = configuration
    let store = access.store
    let generation = ClientIdentities.generation
    if let profile, profile.identities == generation, let made = try? await profile.task.value { return made }
    let task = Task {
      try await blocking {
        let stored = try store.map { try ClientIdentities(in: $0).credentials() } ?? []
        return try configuration.tlsProfile(candidates: stored + configuration.clientIdentities.map(\.credential))
      }
    }
    profile = (task, generation)
    return try await task.value
  }
}

extension ClientRoutes.RouteMode {
  /// Whether the gateway makes requests to this origin, as opposed to our speaking HTTP with the server ourselves.
  func isForwarded(_ origin: Origin) -> Bool {
    self == .forward || (self == .tunnel && origin.scheme == .http)
  }
}
