import SallyportConfiguration
import SallyportDeviceProtocol
import SallyportPolicy
import SallyportProxy
import SallyportWire

/// `GET /api/v1/overview`: the state of the process, and its traffic over the last hour.
struct Overview: Encodable {
  let version: String
  let startedAt: Timestamp
  let loadedAt: Timestamp
  /// Why the last reload failed, if it did.
  let reloadError: String?
  let warnings: [String]
  let blockedProtocols: [String]
  let openConnections: Int
  let openTunnels: Int
  let samples: [TrafficSample]

  static func serve(_ request: LocalRequest, from gateway: any RunningGateway) {
    gateway.workers.query {
      $0.openTunnelCount
    } completion: { tunnels in
      let reloads = gateway.reloads
      let configuration = gateway.snapshot.configuration
      request.respond(
        json: Overview(
          version: gateway.version, startedAt: Timestamp(gateway.startedAt), loadedAt: Timestamp(reloads.loadedAt),
          reloadError: reloads.failure?.description, warnings: configuration.warnings,
          blockedProtocols: configuration.blockedProtocols.versions.sorted().map(\.description),
          openConnections: gateway.shared.connectionQuota.openCount, openTunnels: tunnels.reduce(0, +),
          samples: gateway.trafficSamples))
    }
  }
}
