import SallyportDeviceProtocol
package import SallyportTransport
package import SallyportWire

/// The gateway's own endpoints on the devices' listener, as one worker sees them. The control plane implements them.
package protocol LocalEndpoints: AnyObject {
  /// Makes the handler for one connection, when that first calls an endpoint.
  func makeHandler(for session: DownstreamSession) -> any LocalEndpointHandler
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
  func isForLocalEndpoint(dialledHost: Host?, over httpProtocol: HTTPProtocol) -> Bool {
    guard path.starts(with: DeviceEndpoint.prefix) else { return false }
    if httpProtocol.hasOriginForm { return scheme == nil }
    return scheme == .https && dialledHost != nil && target?.host == dialledHost
  }
}
