import SallyportMetrics
import SallyportProxy
import SallyportTransport
import SallyportWire

/// One connection's state at the device endpoints: its client, and the event streams that it has open.
final class DeviceSession: LocalEndpointHandler {
  let downstream: DownstreamSession
  let control: ControlPlane
  let watches = ConfigurationWatches()
  let eventStreams = EventStreams()
  private let deferredJobs: DeferredJobs

  init(_ downstream: DownstreamSession, control: ControlPlane, deferredJobs: DeferredJobs) {
    self.downstream = downstream
    self.control = control
    self.deferredJobs = deferredJobs
  }

  /// The configuration that is in force on the connection's worker.
  var snapshot: ConfigurationSnapshot { downstream.worker.snapshot }
  var signingKeys: SigningKeys { downstream.worker.signingKeys }

  func serve(_ request: RequestHead, on stream: any IncomingStream) {
    DeviceEndpoints.serve(LocalRequest(request, on: stream, loop: downstream.worker.loop), from: self)
  }

  func sessionWasReauthorized(rejection: Termination?) {
    watches.refresh(through: deferredJobs)
    if let rejection { eventStreams.endAll(isWiped: rejection.outcome == .deviceWiped) }
  }

  func closeEventStreams() {
    watches.close()
    eventStreams.close()
  }
}
