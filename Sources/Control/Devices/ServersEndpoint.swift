import FoundationEssentials
import SallyportConfiguration
import SallyportDeviceProtocol
import SallyportMetrics
import SallyportPolicy
import SallyportProxy
import SallyportWire

/// The endpoint that tells an active device which entries of `servers` admit its user.
enum ServersEndpoint {
  static func serve(_ request: LocalRequest, from session: DeviceSession) throws(LocalRequestError) {
    guard let certificate = session.downstream.deviceCertificate else {
      throw LocalRequestError(Termination(.unauthenticated, cause: "it needs the certificate of an activated device"))
    }
    let identity: Identity
    do { identity = try session.downstream.authenticate(request.fields) } catch { throw LocalRequestError(error) }
    // The worker relays nothing while it goes through the rules.
    try session.control.rateLimits.admitWrite(by: certificate.id)

    let configuration = session.snapshot.configuration
    let rules = configuration.accessList.rules.filter { ($0.names(identity) || !$0.isEnforced) && !$0.ports.isEmpty }
    let servers = rules.flatMap { rule in
      configuration.accessList.hosts(of: rule).map { PermittedServers.Entry(host: $0.description, ports: rule.ports) }
    }
    let providerHost = (configuration.directory?.oidc?.issuer).flatMap { URL(string: $0)?.host() }
    request.respond(
      json: PermittedServers(
        servers: servers,
        signInHosts: [configuration.publicURL?.server.host.description, providerHost].compactMap(\.self)))
  }
}
