import SallyportConfiguration
import SallyportCrypto
import SallyportDeviceProtocol
import SallyportPolicy
import SallyportProxy
import SallyportWire

/// What `GET configuration` tells one device. One that may not use the gateway learns only why.
struct DeviceView: Encodable {
  private struct Server: Encodable {
    let host: String
    let port: UInt16?
    let priority: Int

    init(_ member: Cluster.Member) {
      host = member.host.description
      port = member.port
      priority = member.priority
    }
  }

  private struct OwnApp: Encodable {
    let id: String
    let config: AppSetting
    let servers: [Server]
  }

  private struct Provider: Encodable {
    let id: String
    let version: String?
    let app: String
    let servers: [Server]
  }

  private let device: String
  private let user: String
  private let state: String
  private let certificateExpires: Timestamp
  private let renewAfter: Timestamp
  private let renewBy: Timestamp
  private let gatewayAuthorities: [String]
  private let idleLock: Int?
  private let offlineLock: Int?
  private var updateUrl: String?
  private var groups: [String]?
  private var app: OwnApp?
  private var services: [Provider]?
  private var blockedProtocols: [String]?
  private var routes: [ClientRoutes.Entry]?

  init(of admission: AuthenticatedDevice, showing certificate: DeviceCertificate, under snapshot: ConfigurationSnapshot)
    throws(LocalRequestError)
  {
    let settings = try snapshot.registry()
    let identity = admission.identity
    let entitlements = snapshot.configuration.entitlements
    let hasExpired = Instant.unixTime >= certificate.expiry
    device = certificate.id
    user = identity.user
    gatewayAuthorities = settings.gatewayAuthorities
    idleLock = settings.idleLock
    offlineLock = settings.offlineLock
    state =
      switch admission.status {
      case .active: hasExpired ? "expired" : "active"
      case .wiped: "wiped"
      case .blocked: "blocked"
      case .locked: "locked"
      case .userDisabled: "user_disabled"
      case .notEntitled, .outdated: "not_entitled"
      }
    let isFromPresentAuthority = certificate.authority == snapshot.deviceAuthority
    renewAfter = Timestamp(
      unixTime: isFromPresentAuthority
        ? certificate.expiry - settings.certificateLifetime / 2 : admission.device.activated)
    certificateExpires = Timestamp(unixTime: certificate.expiry)
    renewBy = Timestamp(unixTime: admission.device.end ?? certificate.expiry + settings.grace)
    if case .outdated(let url) = admission.status { updateUrl = url }
    guard admission.status == .active, !hasExpired else { return }

    let own = entitlements[admission.device.app]
    groups = identity.groups
    app = OwnApp(
      id: admission.device.app, config: own?.config(for: identity) ?? .section([:]),
      servers: own?.servers.map(Server.init) ?? [])
    services = entitlements.apps(of: identity).flatMap { app in
      app.services.map { Provider(id: $0.id, version: $0.version, app: app.id, servers: app.servers.map(Server.init)) }
    }
    routes = snapshot.clientRoutes.entries(for: identity)
    blockedProtocols = snapshot.configuration.blockedProtocols.versions.sorted().map(\.description)
  }
}
