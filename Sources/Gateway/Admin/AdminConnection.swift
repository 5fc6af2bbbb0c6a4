import SallyportConfiguration
import SallyportPolicy
import SallyportTransport
import SallyportWire

/// Routes the requests of one connection to the admin listener.
final class AdminConnection: RequestHandler {
  private static let connectionLimit: Int = 256

  private let gateway: Gateway

  private init(for gateway: Gateway) {
    self.gateway = gateway
  }

  static func serve(_ listener: Listener, for gateway: Gateway) {
    var openCount = 0
    listener.start { accepted in
      guard let socket = try? accepted.get() else { return }
      guard openCount < connectionLimit else { return socket.close() }
      openCount += 1
      socket.onRelease = { openCount -= 1 }
      // The socket keeps the connection alive.
      _ = HTTP1IncomingConnection(
        over: socket, limits: gateway.deployment.incomingLimits, handler: AdminConnection(for: gateway),
        on: gateway.loop)
    }
  }

  var idleTimeout: Interval { gateway.deployment.configuration.timeouts.head }

  func handle(_ request: consuming RequestHead, on stream: any IncomingStream, since _: Instant) {
    let call = AdminCall(request, on: stream)
    if call.path.hasPrefix("/api/v1/") {
      guard let token = gateway.deployment.configuration.admin?.token else {
        return call.answer(404, "The API is off, because the configuration has no admin.token_file.")
      }
      guard call.bearerDigest == token else {
        return call.answer(401, "Send the admin token as Authorization: Bearer.", field: ("WWW-Authenticate", "Bearer"))
      }
    }
    let serve: (AdminCall, Gateway) -> Void
    switch call.path {
    case "/healthz": serve = { call, _ in call.answer(200, "ok") }
    case "/readyz": serve = { $1.isDraining ? $0.answer(503, "draining") : $0.answer(200, "ready") }
    case "/metrics": serve = MetricsPage.serve
    case "/api/v1/transactions": serve = RecentTransactions.serve
    default: return call.answer(404, "Try /metrics, /healthz, /readyz or /api/v1/transactions.")
    }
    guard call.method == .get || call.method == .head else {
      return call.answer(405, "This path takes GET.", field: ("Allow", "GET, HEAD"))
    }
    serve(call, gateway)
  }

  func handle(_ fault: RequestFault, on stream: any IncomingStream, since _: Instant) {
    switch fault {
    case .malformed(let error):
      stream.answer(ResponseHead(status: 400), to: nil, sentence: "The request \(error.rawValue).")
    case .timedOut:
      stream.answer(ResponseHead(status: 408), to: nil, sentence: "The request did not arrive in time.")
    }
  }

  func connectionClosed() {}
}
