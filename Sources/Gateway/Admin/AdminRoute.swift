import SallyportConfiguration
import SallyportWire

/// One method and path of the admin listener.
struct AdminRoute: Sendable {
  typealias Handler = @Sendable (AdminCall, Gateway) throws(AdminError) -> Void

  private static let all: [AdminRoute] = [
    AdminRoute(.get, "/", Console.serve),
    AdminRoute(.get, "/console/*", Console.serve),
    AdminRoute(.get, "/healthz") { call, _ in call.answer(200, "ok") },
    AdminRoute(.get, "/readyz") { $1.isStopping ? $0.answer(503, "draining") : $0.answer(200, "ready") },
    AdminRoute(.get, "/metrics", MetricsPage.serve),
    AdminRoute(.get, "/api/v1/overview", Overview.serve),
    AdminRoute(.get, "/api/v1/transactions", RecentTransactions.serve),
    AdminRoute(.get, "/api/v1/tunnels", OpenTunnels.list),
    AdminRoute(.delete, "/api/v1/tunnels/*", OpenTunnels.close),
    AdminRoute(.get, "/api/v1/servers", ServerList.serve),
    AdminRoute(.get, "/api/v1/explain", LiveExplanation.serve),
    AdminRoute(.post, "/api/v1/reload", Operations.reload),
    AdminRoute(.post, "/api/v1/upgrade", Operations.upgrade),
  ]

  private let method: Method
  /// A `*` stands for any one segment.
  private let segments: [Substring]
  private let handler: Handler

  init(_ method: Method, _ path: String, _ handler: @escaping Handler) {
    (self.method, segments, self.handler) = (method, path.split(separator: "/"), handler)
  }

  static func serve(_ call: AdminCall, from gateway: Gateway) {
    do {
      if call.segments.first == "api" { try authorize(call, by: gateway.deployment.configuration.admin?.token) }
      try route(for: call).handler(call, gateway)
    } catch {
      call.answer(error.status, error.sentence, field: error.field)
    }
  }

  private static func authorize(_ call: AdminCall, by token: Digest?) throws(AdminError) {
    guard let token else { throw AdminError(404, "The API is off, because the configuration has no admin.token_file.") }
    guard call.bearerDigest == token else {
      throw AdminError(401, "Send the admin token as Authorization: Bearer.", field: ("WWW-Authenticate", "Bearer"))
    }
  }

  private static func route(for call: AdminCall) throws(AdminError) -> AdminRoute {
    let routes = all.filter { $0.segments.elementsEqual(call.segments) { $0 == "*" || $0 == $1 } }
    guard !routes.isEmpty else { throw AdminError(404, "There is no such path. Try /, /metrics, /healthz or /readyz.") }
    if let route = routes.first(where: { $0.method == (call.method == .head ? .get : call.method) }) { return route }
    let methods = routes.map { $0.method == .get ? "GET, HEAD" : "\($0.method.name ?? "")" }.joined(separator: ", ")
    throw AdminError(405, "This path takes \(methods).", field: ("Allow", methods))
  }
}
