import SallyportConfiguration
import SallyportDeviceProtocol
import SallyportMetrics
import SallyportPolicy
import SallyportProxy
import SallyportRegistry
import SallyportTransport
import SallyportWire

/// The router for the paths at which a device talks to the gateway itself. These requests leave no task record.
final class DeviceEndpoints: LocalEndpoints {
  let visitorSignIn: (any VisitorSignIn)?
  private let control: ControlPlane
  private let deferredJobs: DeferredJobs

  init(control: ControlPlane, on loop: EventLoop) {
    self.control = control
    deferredJobs = DeferredJobs(on: loop)
    visitorSignIn = VisitEndpoints(control: control, on: loop)
  }

  func makeHandler(for session: DownstreamSession) -> any LocalEndpointHandler {
    DeviceSession(session, control: control, deferredJobs: deferredJobs)
  }

  /// Serves a request, and logs it if it fails.
  static func serve(_ unlogged: LocalRequest, from session: DeviceSession) {
    let address = session.downstream.address
    let client = session.downstream.deviceCertificate.map { "the device \($0.id.quoted) at \(address)" } ?? "\(address)"
    // Only the first segment is logged, since a later one may be a channel's token.
    let name = String(unlogged.endpointSegments.first?.prefix(32) ?? "")
    let diagnostics = session.control.diagnostics
    var request = unlogged
    request.onFailure = {
      diagnostics.logRateLimited("a call of \(name.quoted) by \(client) got \($0.status): \($0.message)")
    }
    request.catchingErrors { () throws(LocalRequestError) in try route(request, from: session) }
  }

  private static func route(_ request: LocalRequest, from session: DeviceSession) throws(LocalRequestError) {
    // No page may act as the device.
    try request.refuseWebPages()
    guard let endpoint = DeviceEndpoint(segments: request.endpointSegments) else {
      throw LocalRequestError(404, "The gateway has no such endpoint.")
    }
    guard request.method.name?.description == endpoint.method else {
      throw LocalRequestError(405, "This path takes \(endpoint.method).", header: ("Allow", endpoint.method))
    }

    func deviceRequest() throws(LocalRequestError) -> DeviceRequest {
      try DeviceRequest(request, from: session)
    }
    switch endpoint {
    case .activate:
      try ActivationEndpoint.serve(
        request, from: session.downstream.address, under: session.snapshot, in: session.control)
    case .login: try LoginEndpoint.serve(request, from: session)
    case .vouch: try deviceRequest().vouch()
    case .routes where request.parameter(PermittedServers.parameter) != nil:
      try ServersEndpoint.serve(request, from: session)
    case .routes: try sendRoutes(respondingTo: request, from: session)
    case .configuration: try deviceRequest().sendConfiguration()
    case .renew: try deviceRequest().renew()
    case .unlock: try deviceRequest().unlock()
    case .storePassword:
      request.respond(json: StorePasswordResponse(policy: session.snapshot.configuration.registry?.storePassword))
    case .escrow: try deviceRequest().keepEscrow()
    case .recover: try EscrowEndpoints(for: session).recover(request)
    case .lockout: try EscrowEndpoints(for: session).lockout(request)
    case .confirmWipe: try deviceRequest().confirmWipe()
    case .deactivate: try deviceRequest().deactivate()
    case .authToken: try deviceRequest().issueAuthToken()
    case .openChannel:
      try deviceRequest().channelRequest().open(
        under: session.snapshot.configuration, rateLimits: session.control.rateLimits)
    case .closeChannel(let token): try deviceRequest().channelRequest().close(ChannelToken(token))
    case .channelEvents(let token):
      try deviceRequest().channelRequest().sendEvents(of: ChannelToken(token), among: session.eventStreams)
    case .acknowledge(let token): try deviceRequest().channelRequest().acknowledge(in: ChannelToken(token))
    case .logs(let endpoint): try LogUploadRequest(request, from: session).serve(endpoint)
    }
  }

  private static func sendRoutes(respondingTo request: LocalRequest, from session: DeviceSession)
    throws(LocalRequestError)
  {
    do throws(Termination) {
      let identity = try session.downstream.authenticate(request.fields)
      request.respond(json: RoutesResponse(routes: session.snapshot.clientRoutes.entries(for: identity)))
    } catch {
      throw LocalRequestError(error)
    }
  }
}

extension LocalRequest {
  /// The segments of the path after the two of `DeviceEndpoint.prefix`.
  fileprivate var endpointSegments: ArraySlice<String> { segments.dropFirst(2) }

  /// Throws if the request has a header that a browser adds to whatever a page makes it send.
  func refuseWebPages() throws(LocalRequestError) {
    guard !fields.contains(.origin), !fields.contains(.secFetchSite) else {
      throw LocalRequestError(403, "A web page may not call the gateway.")
    }
  }
}

extension LocalRequestError {
  /// Makes a refusal with the same `Proxy-Status` as a proxied request's, so that a device reads both in one way.
  init(_ termination: Termination) {
    let outcome = termination.outcome
    let isOutage = outcome == .registryUnavailable
    let status = ProxyStatus(
      error: isOutage ? "proxy_internal_error" : "http_request_denied", details: outcome.rawValue)
    self.init(
      isOutage ? 503 : 403, "This is refused: \(termination.cause ?? outcome.rawValue).",
      header: (ProxyStatus.headerName, status.value))
  }
}
