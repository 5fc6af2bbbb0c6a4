import SallyportConfiguration
import SallyportCrypto
import SallyportDeviceProtocol
import SallyportPolicy
import SallyportProxy
import SallyportWire

extension DeviceView {
  /// The process that asks for a view. Several may run one device, each with its own library.
  struct Viewer {
    let certificate: DeviceCertificate
    let libraryVersion: String?
    /// The gateway's host and port, as the process has named them.
    let gateway: String

    /// Returns the device's status for this process. The row has only the version that was reported last, so an older
    /// library would otherwise pass beside a newer one.
    fileprivate func status(of authenticated: AuthenticatedDevice, by authenticator: Authenticator) -> DeviceStatus {
      guard authenticated.status == .active, let libraryVersion, libraryVersion != authenticated.device.libraryVersion
      else { return authenticated.status }
      var device = authenticated.device
      device.libraryVersion = libraryVersion
      let status = authenticator.status(of: device, isUserDisabled: false)
      guard case .outdated(_, needsCurrentLibrary: true) = status else { return .active }
      return status
    }
  }

  /// Makes a device's view. One that may not use the gateway learns only why.
  init(of authenticated: AuthenticatedDevice, for viewer: Viewer, under snapshot: ConfigurationSnapshot)
    throws(LocalRequestError)
  {
    let certificate = viewer.certificate
    let status = viewer.status(of: authenticated, by: snapshot.authenticator)
    let settings = try snapshot.registry()
    let row = authenticated.device
    let identity = authenticated.identity
    // A certificate from a previous authority is due for renewal at once. So is one with a former name of its user
    // where the apps on a machine know each other by that name.
    let isDue = certificate.authority != snapshot.deviceAuthority || (row.isRenamed && settings.localApps != nil)
    let halfLife = certificate.notAfter - settings.certificateLifetime / 2
    let renewAfter = isDue ? min(row.activated, certificate.notBefore) : halfLife
    self.init(
      device: certificate.id, user: identity.user,
      state: ReportedDeviceState(status, hasExpired: Instant.unixTime >= certificate.expiry),
      certificateExpires: Timestamp(unixTime: certificate.notAfter), renewAfter: Timestamp(unixTime: renewAfter),
      renewBy: Timestamp(unixTime: row.finalExpiry ?? certificate.notAfter + settings.grace),
      gatewayAuthorities: settings.gatewayAuthorities, idleLock: settings.idleLock, offlineLock: settings.offlineLock)
    storePassword = settings.storePassword?.applying(to: row)
    if storePassword != nil { hasEscrow = row.hasEscrow }
    if case .outdated(let url, let needsCurrentLibrary) = status {
      // The first release speaks of an update only if it has an address to show.
      updateUrl =
        url ?? (needsCurrentLibrary ? "https://\(viewer.gateway)\(DeviceEndpoint.updatePage)" : nil)
    }
    signInBy = authenticated.signInDeadline.map { Timestamp(unixTime: $0).text }
    if status == .signInRequired { needsSignIn = true }
    if case .voucherEnded = status { needsActivation = true }
    compliance = settings.compliance.map { ComplianceView(of: row, under: $0) }
    logs = LogPolicy(for: row, under: settings.deviceLogs)
    guard state == .active else { return }

    let entitlements = snapshot.configuration.entitlements
    let ownApp = entitlements[row.app]
    groups = identity.groups
    app = App(
      id: row.app, config: ownApp?.config(for: identity) ?? .section([:]),
      servers: ownApp?.servers.map(Server.init) ?? [])
    let entitledApps = entitlements.apps(of: identity)
    services = entitledApps.flatMap { app in
      app.services.map {
        ServiceProvider(id: $0.id, version: $0.version, app: app.id, servers: app.servers.map(Server.init))
      }
    }
    routes = snapshot.clientRoutes.entries(for: identity)
    blockedProtocols = snapshot.configuration.blockedProtocols.versions.sorted().map(\.description)
    localApps = settings.localApps.map { LocalAppsView(of: entitledApps, under: $0, grace: settings.grace) }
  }
}

extension LocalAppsView {
  fileprivate init(of entitledApps: [SallyportPolicy.App], under settings: Configuration.LocalApps, grace: Int) {
    let apps = entitledApps.map { app in
      App(
        id: app.id, mayVouch: app.mayVouch, services: app.localServices.map { Service(id: $0.id, version: $0.version) })
    }
    let delegates = settings.delegates.filter { id in apps.contains { $0.id == id } }
    self.init(apps: apps, delegates: delegates, authorities: settings.authorities, grace: grace)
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
      case .blocked, .noncompliant, .voucherBlocked: .blocked
      case .locked: .locked
      case .userDisabled: .userDisabled
      case .notEntitled, .outdated, .signInRequired, .voucherEnded: .notEntitled
      }
  }
}
