import SallyportConfiguration
import SallyportProxy
import SallyportTransport
import SallyportWire

/// One method and path of the admin listener, with its handler. The type also holds the table of all routes.
struct AdminRoute: Service, Sendable {
  typealias Handler = @Sendable (LocalRequest, any RunningGateway) throws(LocalRequestError) -> Void

  static let name = "admin"

  private static let all: [AdminRoute] = [
    AdminRoute(.get, "/", Console.serve),
    AdminRoute(.get, "/console/*", Console.serve),
    AdminRoute(.get, "/sign-in", ConsoleSessions.offer),
    AdminRoute(.post, "/sign-in", ConsoleSessions.open),
    AdminRoute(.delete, "/sign-in", ConsoleSessions.end),
    AdminRoute(.get, "/healthz") { request, _ in request.respond(200, "ok") },
    AdminRoute(.get, "/readyz") { request, gateway in
      if gateway.isStopping { return request.respond(503, "draining") }
      guard gateway.control.registryCache.isCurrent else { return request.respond(503, "without the registry") }
      request.respond(200, "ready")
    },
    AdminRoute(.get, "/metrics", MetricsPage.serve),
    AdminRoute(.get, "/api/v1/overview", Overview.serve),
    AdminRoute(.get, "/api/v1/transactions", RecentTransactions.serve),
    AdminRoute(.get, "/api/v1/tunnels", OpenTunnels.list),
    AdminRoute(.delete, "/api/v1/tunnels/*", OpenTunnels.close),
    AdminRoute(.get, "/api/v1/servers", ServerList.serve),
    AdminRoute(.get, "/api/v1/nodes", NodeAPI.list),
    AdminRoute(.get, "/api/v1/explain", LiveExplanation.serve),
    AdminRoute(.get, "/api/v1/who-can", WhoCanAPI.serve),
    AdminRoute(.get, "/api/v1/rules", RuleList.serve),
    AdminRoute(.get, "/api/v1/search", Search.serve),
    AdminRoute(.get, "/api/v1/person", PersonSummary.serve),
    AdminRoute(.post, "/api/v1/reload", ProcessAPI.reload),
    AdminRoute(.post, "/api/v1/upgrade", ProcessAPI.upgrade),
    AdminRoute(.get, "/api/v1/access-keys", AccessKeyAPI.list),
    AdminRoute(.post, "/api/v1/access-keys", AccessKeyAPI.issue, forHelpdesk: AccessKeyAPI.issueForHelpdesk),
    AdminRoute(.delete, "/api/v1/access-keys/*", AccessKeyAPI.revoke, forHelpdesk: AccessKeyAPI.revokeForHelpdesk),
    AdminRoute(.get, "/api/v1/devices", DeviceAPI.list),
    AdminRoute(.post, "/api/v1/devices", DeviceAPI.enrol),
    AdminRoute(.get, "/api/v1/devices/*", DeviceAPI.show),
    AdminRoute(.post, "/api/v1/devices/*/unlock-key", DeviceAPI.issueUnlockKey),
    AdminRoute(.post, "/api/v1/devices/*/expire-password", DeviceAPI.expirePassword),
    AdminRoute(.post, "/api/v1/devices/*/log-request", LogAPI.requestUpload, forHelpdesk: LogAPI.requestUpload),
    AdminRoute(.post, "/api/v1/devices/*/log-detail", LogAPI.setDetail, forHelpdesk: LogAPI.setDetail),
    AdminRoute(.post, "/api/v1/devices/*/*", DeviceAPI.act, forHelpdesk: HelpdeskBlocks.blockOne),
    AdminRoute(.post, "/api/v1/devices/*/machine/*", DeviceAPI.actOnMachine, forHelpdesk: HelpdeskBlocks.blockMachine),
    AdminRoute(.get, "/api/v1/compliance", ComplianceAPI.list),
    AdminRoute(.get, "/api/v1/relay-settings", DeviceAPI.showRelaySettings),
    AdminRoute(.get, "/api/v1/disabled-users", UserAPI.listDisabled),
    AdminRoute(.post, "/api/v1/users/*/disable", UserAPI.disable),
    AdminRoute(.post, "/api/v1/users/*/enable", UserAPI.enable),
    AdminRoute(.get, "/api/v1/users", UserRowAPI.list),
    AdminRoute(.post, "/api/v1/users", UserRowAPI.add),
    AdminRoute(.get, "/api/v1/users/*", UserRowAPI.show),
    AdminRoute(.patch, "/api/v1/users/*", UserRowAPI.change),
    AdminRoute(.delete, "/api/v1/users/*", UserRowAPI.delete),
    AdminRoute(.put, "/api/v1/users/*/groups", UserGroupsAPI.replace),
    AdminRoute(.patch, "/api/v1/users/*/groups", UserGroupsAPI.change),
    AdminRoute(.get, "/api/v1/groups", GroupAPI.list),
    AdminRoute(.patch, "/api/v1/groups/*", GroupAPI.change),
    AdminRoute(.post, "/api/v1/users/*/devices/*", UserAPI.actOnDevices, forHelpdesk: HelpdeskBlocks.blockAll),
    AdminRoute(.post, "/api/v1/user-syncs", SyncAPI.syncUsers),
    AdminRoute(.post, "/api/v1/directory-syncs", SyncAPI.syncDirectory),
    AdminRoute(.get, "/api/v1/directory-syncs/latest", SyncAPI.showLatest),
    AdminRoute(.get, "/api/v1/channels", ChannelAPI.list),
    AdminRoute(.get, "/api/v1/logs", LogList.serve),
    AdminRoute(.get, "/api/v1/logs/*", LogAPI.download),
    AdminRoute(.delete, "/api/v1/logs/*", LogAPI.delete),
    AdminRoute(.get, "/api/v1/report", ReportAPI.serve),
    AdminRoute(.get, "/api/v1/incidents", IncidentAPI.list),
    AdminRoute(.get, "/api/v1/audit", AuditAPI.list),
    AdminRoute(.post, "/api/v1/signing-keys", ProcessAPI.rotateSigningKey),
  ]

  private let method: Method
  /// The segments of the path. A `*` stands for any one segment.
  private let segments: [Substring]
  private let handler: Handler
  /// What serves the helpdesk in place of `handler`. A route that changes something refuses the helpdesk without one.
  private let helpdeskHandler: Handler?

  init(_ method: Method, _ path: String, _ handler: @escaping Handler, forHelpdesk helpdeskHandler: Handler? = nil) {
    self.method = method
    segments = path.split(separator: "/")
    self.handler = handler
    self.helpdeskHandler = helpdeskHandler
  }

  static func tls(in profiles: ServiceTLS) -> TLSServerProfile? { profiles.admin }

  static func accepts(_: IPAddress, under _: ConfigurationSnapshot) -> Bool { true }

  static func serve(_ request: LocalRequest, from peer: ServicePeer, gateway: any RunningGateway)
    throws(LocalRequestError)
  {
    guard request.segments.first == "api" else { return try route(for: request).handler(request, gateway) }
    guard let session = ConsoleSessions.secret(in: request) else {
      let administrator = try holder(ofTokenIn: request, under: gateway.snapshot.configuration.admin)
      return try serve(request, as: administrator, gateway: gateway)
    }
    ConsoleSessions.authenticate(session, of: request, from: peer.address, in: gateway) {
      administrator throws(LocalRequestError) in try serve(request, as: administrator, gateway: gateway)
    }
  }

  /// Returns the administrator whose token the request carries.
  private static func holder(ofTokenIn request: LocalRequest, under admin: Configuration.Admin?)
    throws(LocalRequestError) -> Configuration.Administrator
  {
    guard let admin, !admin.administrators.isEmpty || admin.signIn != nil else {
      throw LocalRequestError(404, "The API is off, because the configuration has no admin.token_file.")
    }
    guard let administrator = request.bearerDigest.flatMap({ admin.administrators[$0] }) else {
      throw LocalRequestError(
        401, "Send the admin token as Authorization: Bearer.", header: ("WWW-Authenticate", "Bearer"))
    }
    return administrator
  }

  private static func serve(
    _ request: LocalRequest, as administrator: Configuration.Administrator, gateway: any RunningGateway
  ) throws(LocalRequestError) {
    var request = request
    request.actor = administrator.name
    request.access = administrator.access
    if request.method == .get || request.method == .head { return try route(for: request).handler(request, gateway) }
    switch administrator.access {
    case .full: try route(for: request).handler(request, gateway)
    case .helpdesk:
      guard let handler = try route(for: request).helpdeskHandler else { throw .notForHelpdesk }
      try handler(request, gateway)
    case .readOnly: throw LocalRequestError(403, "This token is read-only.")
    }
  }

  private static func route(for request: LocalRequest) throws(LocalRequestError) -> AdminRoute {
    let routes = all.filter { $0.segments.elementsEqual(request.segments) { $0 == "*" || $0 == $1 } }
    guard !routes.isEmpty else {
      throw LocalRequestError(404, "There is no such path. Try /, /metrics, /healthz or /readyz.")
    }
    if let route = routes.first(where: { $0.method == (request.method == .head ? .get : request.method) }) {
      return route
    }
    let methods = routes.map { $0.method == .get ? "GET, HEAD" : "\($0.method.name ?? "")" }.joined(separator: ", ")
    throw LocalRequestError(405, "This path takes \(methods).", header: ("Allow", methods))
  }
}
