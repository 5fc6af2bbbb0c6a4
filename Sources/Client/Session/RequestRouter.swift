import SallyportCrypto
import SallyportDeviceProtocol
import SallyportMetrics
package import SallyportPolicy
import SallyportTransport
package import SallyportWire

/// Routes each request of one session: forwarded by the gateway, inside a tunnel, or direct.
@NetworkActor package final class RequestRouter {
  private struct Key: Hashable {
    let origin: Origin
    let mode: ClientRoutes.RouteMode
    /// Whether the request is an upgrade, which needs HTTP/1.1 and takes its connection with it.
    let switchesProtocols: Bool
    let needsHTTP1: Bool
    /// The owner, for connections that only one of the agent's callers may use.
    let owner: ConnectionOwner?
    /// The urgency that the gateway gives the tunnel, in which it can't see the requests' own.
    let urgency: UInt8
  }

  private static let bindingLimit = 1024

  package let access: any GatewayAccess
  private let configuration: SessionConfiguration
  /// The limits on forwarded requests, one for each urgency, so that none waits for a less urgent one to end.
  private let hostLimiters: [HostLimiter]
  /// The owner of this session's own connections. The usual one to the gateway is shared by the device's sessions.
  private let sessionOwner = ConnectionOwner(httpProtocol: .h2)
  private var pools: [Key: ClientConnectionPool] = [:]
  private var http1OnlyServers = HTTP1OnlyServers()
  /// The channel binding of the certificate that each origin presented last, for Kerberos tokens.
  private(set) var channelBindings: [Origin: [UInt8]] = [:]
  private var profile: (task: Task<TLSClientProfile, any Error>, identities: Int)?

  package nonisolated init(through access: any GatewayAccess, configuration: SessionConfiguration) {
    self.access = access
    self.configuration = configuration
    hostLimiters = Priority.urgencies.map { _ in HostLimiter(limit: configuration.maximumConnectionsPerHost) }
  }

  func close() {
    for pool in pools.values { pool.retireAll() }
    closeConnections(of: sessionOwner)
  }

  package func closeConnections(of owner: ConnectionOwner) {
    guard owner.hasConnections else { return }
    access.gatewayClient.closeConnections(of: owner)
    for (key, pool) in pools where key.owner == owner { pool.retireAll() }
  }

  /// Sends the head. The caller sends the body, if the head announces one.
  /// - Parameter caller: One of the agent's callers, which all share one session.
  package func start(
    _ head: RequestHead, to origin: Origin, for caller: ConnectionOwner? = nil, recordingIn attempt: RequestAttempt
  )
    async throws -> ClientExchange
  {
    defer { attempt.noteGateway(access.gatewayClient) }
    let mode = try await access.routeMode(to: origin.server, since: attempt.start)
    attempt.isDirect = mode == .direct
    guard !mode.isForwarded(origin) else {
      return attempt.attach(try await forward(head, to: origin, for: caller, recordingIn: attempt))
    }
    let owner = caller?.claims(head, to: origin) == true ? caller : nil
    // On a direct connection the server itself orders the responses. An owner's requests must all use the connection
    // that it has authenticated.
    let urgency = mode == .direct || owner != nil ? Priority.defaultUrgency : head.urgency
    let key = Key(
      origin: origin, mode: mode, switchesProtocols: head.upgrade != nil && owner == nil,
      needsHTTP1: head.upgrade != nil || owner != nil || http1OnlyServers.expiry(of: origin.server) != nil,
      owner: owner, urgency: urgency)
    let (connection, isNew) = try await pool(for: key).connection {
      let established = try await connect(
        to: origin.server, mode: mode, isSecure: origin.scheme == .https,
        httpProtocol: key.needsHTTP1 ? .http1 : nil, urgency: urgency, recordingIn: attempt)
      do { return try await ServerConnection.startHTTP(over: established) } catch {
        throw ClientError(reaching: origin.server, error)
      }
    }
    if channelBindings.count >= Self.bindingLimit { channelBindings = [:] }
    channelBindings[origin] = connection.verifiedServer?.channelBinding
    let exchange = ClientExchange(connection.openStream(), mayBeStale: !isNew)
    exchange.onHTTP1Required = { [weak self] in self?.http1OnlyServers.insert(origin.server) }
    exchange.start(with: head)
    return attempt.attach(exchange)
  }

  /// Opens a connection that belongs to the caller alone.
  package func openStream(to server: Endpoint, isSecure: Bool, recordingIn attempt: RequestAttempt) async throws
    -> AsyncByteStream
  {
    defer { attempt.noteGateway(access.gatewayClient) }
    let mode = try await access.routeMode(to: server, since: attempt.start)
    attempt.isDirect = mode == .direct
    guard isSecure || mode == .direct else {
      // The exchange itself is returned, since it may hold a server's greeting already.
      let connectAttempt = ConnectAttempt.throughTunnel()
      attempt.serverConnect = connectAttempt
      let tunnel = try await access.gatewayClient.tunnel(to: server)
      connectAttempt.opened(on: tunnel.details)
      return tunnel
    }
    let established = try await connect(
      to: server, mode: mode, isSecure: isSecure, httpProtocol: nil, alpn: false, recordingIn: attempt)
    return AsyncByteStream(established.stream)
  }

  /// Starts TLS on a stream that has been plain so far.
  func secure(_ plain: AsyncByteStream, to server: Endpoint, recordingIn attempt: RequestAttempt) async throws
    -> AsyncByteStream
  {
    var route = Route(to: server, tls: try await tlsProfile())
    route.usesALPN = false
    guard let details = attempt.serverConnect?.details else { throw ClientError.cancelled }
    do {
      let lower = EstablishedConnection(tunnel: try plain.detach(), on: details)
      return AsyncByteStream(try await ConnectAttempt().connect(along: route, over: lower).stream)
    } catch {
      throw ClientError(reaching: server, error)
    }
  }

  private func forward(
    _ head: RequestHead, to origin: Origin, for caller: ConnectionOwner?, recordingIn attempt: RequestAttempt
  )
    async throws -> ClientExchange
  {
    let candidate = caller ?? sessionOwner
    let owner = candidate.claims(head, to: origin) ? candidate : nil
    var head = head
    if caller != nil { head.fields.appendOriginalCase() }
    if attempt.asksForTiming { head.fields.append(.timing, SallyportHeader.enabled) }
    attempt.isForwarded = true
    guard attempt.isHostLimited else { return try await access.gatewayClient.start(head, for: owner) }
    let hostLimiter = hostLimiters[Int(head.urgency)]
    try await hostLimiter.acquire(origin)
    do {
      let exchange = try await access.gatewayClient.start(head, for: owner)
      exchange.onClose = { hostLimiter.release(origin) }
      return exchange
    } catch {
      hostLimiter.release(origin)
      throw error
    }
  }

  private func pool(for key: Key) -> ClientConnectionPool {
    if let pool = pools[key] { return pool }
    let pool = ClientConnectionPool(
      limit: key.switchesProtocols ? .max : configuration.maximumConnectionsPerHost,
      mayMultiplex: key.origin.scheme == .https && !key.needsHTTP1)
    pool.onClose = { [weak self, unowned pool] in if self?.pools[key] === pool { self?.pools[key] = nil } }
    pools[key] = pool
    return pool
  }

  /// Connects to a server, directly or through a tunnel. As at the gateway, TLS 1.0 and 1.1 are offered only in a
  /// second handshake, which alone gets their weaker settings.
  private func connect(
    to server: Endpoint, mode: ClientRoutes.RouteMode, isSecure: Bool, httpProtocol: HTTPProtocol?, alpn: Bool = true,
    urgency: UInt8 = Priority.defaultUrgency, recordingIn attempt: RequestAttempt
  ) async throws -> EstablishedConnection {
    let tls = isSecure ? try await tlsProfile() : nil
    var route =
      mode == .direct
      ? try access.gatewayClient.gateway.route(to: server, tls: tls, httpProtocol: httpProtocol)
      : Route(to: server, tls: tls, httpProtocol: httpProtocol)
    route.usesALPN = alpn
    func handshake(offering offer: TLSClientProfile.VersionOffer) async throws -> EstablishedConnection {
      let connectAttempt = mode == .direct ? ConnectAttempt() : ConnectAttempt.throughTunnel()
      attempt.serverConnect = connectAttempt
      guard mode != .direct else { return try await connectAttempt.connect(along: route, offer: offer) }
      let tunnel = try await access.gatewayClient.tunnel(to: server, isForOwnTLS: true, urgency: urgency)
      return try await connectAttempt.connect(
        along: route, offer: offer, over: EstablishedConnection(tunnel: tunnel.detach(), on: tunnel.details))
    }

    do {
      do {
        return try await handshake(offering: configuration.maximumTLSVersion < .tls12 ? .legacy : .current)
      } catch DialFailure.tls(let failure)
        where failure.cause != .certificate && tls?.hasLegacyOffer == true && configuration.maximumTLSVersion >= .tls12
      {
        return try await handshake(offering: .legacy)
      }
    } catch {
      throw ClientError(reaching: server, error)
    }
  }

  /// Returns the TLS profile for servers. It is made again when the app has imported or removed a client certificate.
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

extension RequestHead {
  fileprivate var urgency: UInt8 { fields.priority?.urgency ?? Priority.defaultUrgency }
}

extension ClientRoutes.RouteMode {
  /// Whether the gateway makes requests to this origin, as opposed to our speaking HTTP with the server ourselves.
  package func isForwarded(_ origin: Origin) -> Bool {
    self == .forward || (self == .tunnel && origin.scheme == .http)
  }
}
