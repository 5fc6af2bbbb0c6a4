import SallyportConfiguration
import SallyportDeviceProtocol
import SallyportPolicy
package import SallyportTransport
package import SallyportWire

/// The gateway's own endpoints on the devices' listener, as one worker sees them. The control plane implements them.
package protocol LocalEndpoints: AnyObject {
  /// Makes the handler for one connection, when that first calls an endpoint.
  func makeHandler(for session: DownstreamSession) -> any LocalEndpointHandler
  /// The sign-in of visitors to published servers, or nil if there is no registry to keep their sessions.
  var visitorSignIn: (any VisitorSignIn)? { get }
}

/// Answers one connection's requests to the gateway's own endpoints, and keeps its event streams.
package protocol LocalEndpointHandler: AnyObject {
  /// Takes over the stream. Such requests are no tasks, and leave no record.
  func serve(_ request: RequestHead, on stream: any IncomingStream)
  /// The connection's certificate has been checked again. `rejection` is nil if it still counts.
  func sessionWasReauthorized(rejection: Termination?)
  /// The connection is draining or has closed, so its event streams must end, and later ones end at once.
  func closeEventStreams()
}

extension RequestHead {
  /// Whether the request is for one of the gateway's own endpoints, and not for a server that has the same path.
  ///
  /// - Parameters:
  ///   - dialledHost: The name or address by which the client reached the gateway.
  ///   - httpProtocol: What the client speaks.
  ///   - worker: The worker, whose configuration says whether there is a portal, and whether SCEP is on.
  func isForLocalEndpoint(dialledHost: Host?, over httpProtocol: HTTPProtocol, on worker: Worker) -> Bool {
    guard scheme == (httpProtocol.hasOriginForm ? nil : .https), method != .connect else { return false }
    if path.starts(with: DeviceEndpoint.prefix) {
      return httpProtocol.hasOriginForm || (dialledHost != nil && target?.host == dialledHost)
    }
    let isForPortalOrSCIM = hasPathOfPortalOrSCIM && worker.snapshot.configuration.portal != nil
    let isForSCEP = hasPathOfSCEP && worker.snapshot.configuration.registry?.scepCredential != nil
    let isForUpdatePage = path.equals(DeviceEndpoint.updatePage) && worker.snapshot.configuration.registry != nil
    guard isForPortalOrSCIM || isForSCEP || isForUpdatePage || path.equals("/.well-known/pvd") else { return false }
    if httpProtocol.hasOriginForm { return true }
    // These paths are common, and another port of the gateway's machine may be a listed server.
    guard let target, target.host == dialledHost else { return false }
    guard case .open = worker.snapshot.policy.accessList.entry(for: target) else { return true }
    let configuration = worker.snapshot.configuration
    return target == configuration.publicURL?.server || target.port == configuration.listen.port
  }

  private var hasPathOfPortalOrSCIM: Bool {
    path.equals("/") || path.starts(with: "/?") || path.equals("/portal") || path.starts(with: "/portal/")
      || path.starts(with: "/scim/") || path.equals("/proxy.pac") || path.starts(with: "/proxy.pac?")
  }

  /// Whether the path is `/scep` or below it. Some clients add a name such as `pkiclient.exe` to the URL they are given.
  private var hasPathOfSCEP: Bool {
    path.equals("/scep") || path.starts(with: "/scep?") || path.starts(with: "/scep/")
  }
}
