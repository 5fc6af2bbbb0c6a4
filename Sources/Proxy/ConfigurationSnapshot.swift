package import SallyportConfiguration
import SallyportCrypto
package import SallyportPolicy
package import SallyportTransport
package import SallyportWire

/// A configuration, made ready for the data plane. It never changes, so every loop reads it without a lock.
package final class ConfigurationSnapshot: Sendable {
  package let configuration: Configuration
  package let policy: AccessPolicy
  package let authenticator: Authenticator
  /// The digest of the key that signs devices' certificates, or nil without a registry.
  package let deviceAuthority: Digest?
  /// What Sallyport's own clients are told about the rules.
  package let clientRoutes: ClientRoutePlan
  /// The users' Kerberos tickets, or nil without a `kerberos` section.
  package let tickets: TicketCache?
  /// The TLS settings for the OpenID provider, or nil without one.
  package let providerTLS: TLSClientProfile?
  package let incomingLimits: IncomingLimits
  let outgoingLimits: OutgoingLimits
  let deviceTLS: TLSServerProfile
  let terminationTLS: TerminationProfiles
  let routes: RoutePlanner

  /// - Parameters:
  ///   - configuration: What was read from the file.
  ///   - listeners: The gateway's own addresses, which are never a target.
  ///   - interfaceAddresses: This machine's addresses.
  ///   - shared: The state that outlasts a configuration.
  package init(
    _ configuration: Configuration, listeners: [SocketAddress], interfaceAddresses: Set<IPAddress>, shared: SharedState
  ) throws {
    self.configuration = configuration
    policy = AccessPolicy(
      accessList: configuration.accessList, hosts: configuration.dns.hosts, listeners: listeners,
      interfaceAddresses: interfaceAddresses)

    let deviceTrust = try ClientTrust(
      authorities: configuration.clientAuthorities, deviceAuthorities: configuration.registry?.authorities ?? [],
      revocations: configuration.revocations, scopes: configuration.authorityScopes)
    authenticator = Authenticator(configuration, trust: deviceTrust, registry: shared.registry)
    deviceAuthority = configuration.registry?.authority.leaf.publicKeyDigest
    deviceTLS = try TLSServerProfile(
      credential: configuration.credential, clients: deviceTrust, resumption: configuration.timeouts.resumption)
    terminationTLS = try TerminationProfiles(configuration, signer: shared.certificateSigner)

    routes = try RoutePlanner(configuration)
    providerTLS = try configuration.directory?.oidc.map {
      try TLSClientProfile(trust: $0.trust, versions: configuration.blockedProtocols.currentOffer, legacyVersions: nil)
    }
    clientRoutes = ClientRoutePlan(accessList: configuration.accessList, direct: configuration.directHosts)
    tickets = shared.delegation.tickets(under: configuration.kerberos)

    let limits = configuration.limits
    let timeouts = configuration.timeouts
    incomingLimits = IncomingLimits(headSize: limits.headSize, headTimeout: timeouts.head, streams: limits.streams)
    outgoingLimits = OutgoingLimits(
      headSize: limits.headSize, idleTimeout: timeouts.pool, idleConnections: limits.idleServerConnections)
  }

  /// Whether connections from `address` start with a PROXY header.
  package func isLoadBalancer(_ address: IPAddress) -> Bool {
    configuration.loadBalancers.contains { $0.contains(address) }
  }
}
