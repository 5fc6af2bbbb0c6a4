import SallyportConfiguration
import SallyportMetrics
import SallyportPolicy
import SallyportProxy
import SallyportRegistry
import SallyportTransport
import SallyportWire

/// The paths at which a device speaks to the gateway itself. Calls to them are no tasks.
final class DeviceEndpoints: LocalEndpoints {
  private let control: ControlPlane
  private let deferredJobs: DeferredJobs

  init(control: ControlPlane, on loop: EventLoop) {
    self.control = control
    deferredJobs = DeferredJobs(on: loop)
  }

  func makeHandler(for session: DownstreamSession) -> any LocalEndpointHandler {
    DeviceSession(session, control: control, deferredJobs: deferredJobs)
  }

  static func serve(_ call: consuming LocalRequest, from caller: DeviceSession) {
    let party =
      caller.downstream.deviceCertificate.map { "the device \($0.id.quoted) at \(caller.downstream.address)" }
      ?? "\(caller.downstream.address)"
    // A later segment may be a channel's token.
    let name = String(call.segments.dropFirst(2).first?.prefix(32) ?? "")
    let diagnostics = caller.control.diagnostics
    call.onFailure = {
      diagnostics.logRateLimited("a call of \(name.quoted) by \(party) got \($0.status): \($0.sentence)")
    }
    let logged = call
    logged.answerFailure { () throws(LocalRequestError) in try route(logged, from: caller) }
  }

  private static func route(_ call: LocalRequest, from caller: DeviceSession) throws(LocalRequestError) {
    // A browser adds one of these to whatever a page makes it send, and no page may act as the device.
    guard !call.fields.contains(.origin), !call.fields.contains(.secFetchSite) else {
      throw LocalRequestError(403, "A web page may not call the gateway.")
    }
    func expect(_ method: Method) throws(LocalRequestError) {
      guard call.method != method else { return }
      throw LocalRequestError(405, "This path takes \(method.name ?? "").", field: ("Allow", "\(method.name ?? "")"))
    }
    func device(_ method: Method) throws(LocalRequestError) -> DeviceRequest {
      try expect(method)
      return try DeviceRequest(call, from: caller)
    }
    var path = Array(call.segments.dropFirst(2))
    var token = ChannelToken("")
    if path.count > 2, path.starts(with: ["push", "channels"]) {
      token = ChannelToken(path[2])
      path[2] = "*"
    }
    switch path.joined(separator: "/") {
    case "activate":
      try expect(.post)
      try Activation.serve(call, from: caller.downstream.address, under: caller.snapshot, in: caller.control)
    case "routes":
      try expect(.get)
      let identity: Identity
      do { identity = try caller.downstream.authenticate(call.fields) } catch { throw LocalRequestError(error) }
      call.answer(json: ["routes": caller.snapshot.clientRoutes.entries(for: identity)])
    case "configuration": try device(.get).sendConfiguration()
    case "renew": try device(.post).renew()
    case "unlock": try device(.post).unlock()
    case "wiped": try device(.post).confirmWipe()
    case "auth-token": try device(.post).issueAuthToken()
    case "push/channels": try device(.post).channels().open()
    case "push/channels/*": try device(.delete).channels().close(token)
    case "push/channels/*/events": try device(.get).channels().sendEvents(of: token)
    case "push/channels/*/ack": try device(.post).channels().acknowledge(in: token)
    default: throw LocalRequestError(404, "The gateway has no such endpoint.")
    }
  }
}

extension LocalRequestError {
  /// Names the outcome as a refused request does, so that a device has one way to tell.
  init(_ ending: Termination) {
    let (code, error) =
      ending.outcome == .registryUnavailable ? (503, "proxy_internal_error") : (403, "http_request_denied")
    let status = "sallyport; error=\(error); details=\"\(ending.outcome.rawValue)\""
    self.init(code, "This is refused: \(ending.cause ?? ending.outcome.rawValue).", field: ("Proxy-Status", status))
  }
}
