import SallyportConfiguration
import SallyportCrypto
import SallyportDeviceProtocol
import SallyportPolicy
import SallyportProxy
import SallyportWire

extension DeviceView {
  /// Makes the view of the device that has shown `certificate`. One that may not use the gateway learns only why.
  init(
    of authenticated: AuthenticatedDevice, showing certificate: DeviceCertificate, under snapshot: ConfigurationSnapshot
  )
    throws(LocalRequestError)
  {
    let settings = try snapshot.registry()
    let row = authenticated.device
    let identity = authenticated.identity
    // A certificate from a previous authority is due for renewal at once.
    let isFromCurrentAuthority = certificate.authority == snapshot.deviceAuthority
    let halfLife = certificate.notAfter - settings.certificateLifetime / 2
    let renewAfter = isFromCurrentAuthority ? halfLife : min(row.activated, certificate.notBefore)
    self.init(
      device: certificate.id, user: identity.user,
      state: ReportedDeviceState(authenticated.status, hasExpired: Instant.unixTime >= certificate.expiry),
      certificateExpires: Timestamp(unixTime: certificate.notAfter), renewAfter: Timestamp(unixTime: renewAfter),
      renewBy: Timestamp(unixTime: row.finalExpiry ?? certificate.notAfter + settings.grace),
      gatewayAuthorities: settings.gatewayAuthorities, idleLock: settings.idleLock, offlineLock: settings.offlineLock)
    storePassword = settings.storePassword?.applying(to: row)
    if storePassword != nil { hasEscrow = row.hasEscrow }
    if case .outdated(let url, _) = authenticated.status { updateUrl = url }
    signInBy = authenticated.signInDeadline.map { Timestamp(unixTime: $0).text }
    if authenticated.status == .signInRequired { needsSignIn = true }
    compliance = settings.compliance.map { ComplianceView(of: row, under: $0) }
    logs = LogPolicy(for: row, under: settings.deviceLogs)
    guard state == .active else { return }

    let entitlements = snapshot.configuration.entitlements
    let ownApp = entitlements[row.app]
    groups = identity.groups
    app = App(
      id: row.app, config: ownApp?.config(for: identity) ?? .section([:]),
      servers: ownApp?.servers.map(Server.init) ?? [])
    services = entitlements.apps(of: identity).flatMap { app in
      app.services.map {
        ServiceProvider(id: $0.id, version: $0.version, app: app.id, servers: app.servers.map(Server.init))
      }
    }
    routes = snapshot.clientRoutes.entries(for: identity)
    blockedProtocols = snapshot.configuration.blockedProtocols.versions.sorted().map(\.description)
  }
}

extension DeviceView.Server {
  fileprivate init(_ member: Cluster.Member) {
    self.init(host: member.host.description, port: member.port, priority: member.priority)
  }
}

extension ReportedDeviceState {
  /// Converts a status. An expired certificate is reported only for a device that would otherwise be active.
  init(_ status: DeviceStatus, hasExpired: Bool) {
    self =
      switch status {
      case .active: hasExpired ? .expired : .active
      case .wiped: .wiped
      case .blocked, .noncompliant: .blocked
      case .locked: .locked
      case .userDisabled: .userDisabled
      case .notEntitled, .outdated, .signInRequired: .notEntitled
      }
  }
}
