import SallyportDeviceProtocol
import SallyportMetrics
import SallyportPolicy
import SallyportProxy
import SallyportTransport
import SallyportWire

/// One connection's state at the device endpoints: its client, and the event streams that it has open.
final class DeviceSession: LocalEndpointHandler {
  let downstream: DownstreamSession
  let control: ControlPlane
  let watches: ConfigurationWatches
  let eventStreams = EventStreams()
  private let deferredJobs: DeferredJobs

  init(_ downstream: DownstreamSession, control: ControlPlane, deferredJobs: DeferredJobs) {
    self.downstream = downstream
    self.control = control
    self.deferredJobs = deferredJobs
    watches = ConfigurationWatches(of: downstream.deviceCertificate?.id ?? "", within: control.watchShare)
  }

  /// Whom the connection's work counts against.
  private var requester: Requester {
    guard let certificate = downstream.deviceCertificate else {
      return .anonymous(IPRange(ofHostAt: downstream.address))
    }
    return control.registryCache.requester(forDevice: certificate.id)
  }

  /// The configuration that is in force on the connection's worker.
  var snapshot: ConfigurationSnapshot { downstream.worker.snapshot }
  var signingKeys: SigningKeys { downstream.worker.signingKeys }

  func serve(_ request: RequestHead, on stream: any IncomingStream) {
    var request = LocalRequest(request, on: stream, loop: downstream.worker.loop)
    request.sender = requester
    switch request.segments.first {
    case ".well-known" where request.segments.dropFirst() == ["pvd"]:
      // Relay clients ask for this unprompted (RFC 8801), so it is not logged as a failed call.
      request.respond(404, "The gateway publishes no provisioning domain.")
    case ".well-known": DeviceEndpoints.serve(request, from: self)
    case "scim": SCIMService.serve(request, from: self)
    case "scep": SCEPService.serve(request, from: self)
    case String("\(DeviceEndpoint.updatePage)".dropFirst()):
      request.respond(
        200,
        "Your administrator has turned on a policy that needs Sallyport \(RegisteredDevice.currentLibrary) or later. "
          + "Update the app or the sallyport command. Your files stay, and you need no new key.")
    default: Portal.serve(request, from: self)
    }
  }

  func sessionWasReauthorized(rejection: Termination?) {
    watches.refresh(through: deferredJobs, for: requester)
    if let rejection { eventStreams.endAll(isWiped: rejection.outcome == .deviceWiped) }
  }

  func closeEventStreams() {
    watches.close()
    eventStreams.close()
  }
}
