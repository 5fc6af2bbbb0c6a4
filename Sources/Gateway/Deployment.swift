import SallyportConfiguration
import SallyportCrypto
import SallyportPolicy
import SallyportTransport
import SallyportWire

/// A configuration, made ready for use. It never changes, so every loop reads it without a lock.
final class Deployment: Sendable {
  let configuration: Configuration
  let addressGuard: AddressGuard
  let deviceTLS: TLSServerProfile
  /// Nil for plain HTTP.
  let adminTLS: TLSServerProfile?
  let authenticator: Authenticator
  let routes: RoutePlanner
  let incomingLimits: IncomingLimits
  let outgoingLimits: OutgoingLimits

  init(_ configuration: Configuration, listeners: [SocketAddress]) throws {
    self.configuration = configuration
    addressGuard = AddressGuard(
      accessList: configuration.accessList, listeners: listeners, interfaceAddresses: try IPAddress.ofThisMachine())
    deviceTLS = try TLSServerProfile(
      credential: configuration.credential, clientAuthorities: configuration.clientAuthorities,
      revocationLists: configuration.revocationLists)
    adminTLS = try configuration.admin?.credential.map {
      try TLSServerProfile(credential: $0, clientAuthorities: [], revocationLists: [])
    }
    let trust = ClientTrust(
      authorities: configuration.clientAuthorities, revocationLists: configuration.revocationLists)
    authenticator = Authenticator(directory: configuration.directory, trust: trust)
    routes = try RoutePlanner(configuration)

    let (limits, timeouts) = (configuration.limits, configuration.timeouts)
    incomingLimits = IncomingLimits(headSize: limits.headSize, headTimeout: timeouts.head, streams: limits.streams)
    outgoingLimits = OutgoingLimits(
      headSize: limits.headSize, idleTimeout: timeouts.pool, idleConnections: limits.idleServerConnections)
  }
}
