import SallyportConfiguration
import SallyportCrypto
import SallyportPolicy
import SallyportTransport
import SallyportWire

/// A configuration, made ready for use. It never changes, so every loop reads it without a lock.
final class ConfigurationSnapshot: Sendable {
  let configuration: Configuration
  let addressGuard: AddressGuard
  let deviceTLS: TLSServerProfile
  // These two are nil for plain HTTP.
  let adminTLS: TLSServerProfile?
  let backendTLS: TLSServerProfile?
  let backendTrust: ClientTrust
  let authenticator: Authenticator
  /// The digest of the key that signs devices' certificates.
  let deviceAuthority: Digest?
  let routes: RoutePlanner
  let clientRoutes: ClientRoutePlan
  /// Nil without a `kerberos` section.
  let tickets: TicketCache?
  let incomingLimits: IncomingLimits
  let outgoingLimits: OutgoingLimits

  init(_ configuration: Configuration, listeners: [SocketAddress], shared: SharedState) throws {
    self.configuration = configuration
    addressGuard = AddressGuard(
      accessList: configuration.accessList, listeners: listeners, interfaceAddresses: try IPAddress.ofThisMachine())
    let deviceTrust = try ClientTrust(
      authorities: configuration.clientAuthorities, deviceAuthorities: configuration.registry?.authorities ?? [],
      revocations: configuration.revocations, scopes: configuration.authorityScopes)
    authenticator = Authenticator(configuration, trust: deviceTrust, registryCache: shared.registryCache)
    deviceAuthority = configuration.registry?.authority.leaf.publicKeyDigest
    let resumption = configuration.timeouts.resumption
    deviceTLS = try TLSServerProfile(credential: configuration.credential, clients: deviceTrust, resumption: resumption)
    adminTLS = try configuration.admin?.credential.map {
      try TLSServerProfile(credential: $0, clients: nil, resumption: resumption)
    }
    let backendTrust = try ClientTrust(authorities: configuration.backend?.authorities ?? [])
    self.backendTrust = backendTrust
    backendTLS = try configuration.backend?.credential.map {
      try TLSServerProfile(credential: $0, clients: backendTrust, resumption: resumption)
    }
    routes = try RoutePlanner(configuration)
    clientRoutes = ClientRoutePlan(accessList: configuration.accessList, direct: configuration.directHosts)
    tickets = shared.delegation.tickets(under: configuration.kerberos)

    let limits = configuration.limits
    let timeouts = configuration.timeouts
    incomingLimits = IncomingLimits(headSize: limits.headSize, headTimeout: timeouts.head, streams: limits.streams)
    outgoingLimits = OutgoingLimits(
      headSize: limits.headSize, idleTimeout: timeouts.pool, idleConnections: limits.idleServerConnections)
  }

  func isLoadBalancer(_ address: IPAddress) -> Bool {
    configuration.loadBalancers.contains { $0.contains(address) }
  }

  func registry() throws(LocalRequestError) -> Configuration.Registry {
    guard let registry = configuration.registry else { throw .noRegistry }
    return registry
  }
}
