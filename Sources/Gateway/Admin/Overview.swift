import SallyportConfiguration
import SallyportPolicy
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
  let samples: [HousekeepingTimer.Sample]

  static func serve(_ call: LocalRequest, from gateway: GatewayProcess) {
    gateway.workers.ask {
      $0.openTunnels.count
    } completion: { tunnels in
      let reloader = gateway.reloader
      let configuration = gateway.snapshot.configuration
      call.answer(
        json: Overview(
          version: gateway.version, startedAt: Timestamp(gateway.startedAt), loadedAt: Timestamp(reloader.loadedAt),
          reloadError: reloader.failure?.description, warnings: configuration.warnings,
          blockedProtocols: configuration.blockedProtocols.versions.sorted().map(\.description),
          openConnections: gateway.shared.connectionQuota.openCount, openTunnels: tunnels.reduce(0, +),
          samples: gateway.pulse.samples))
    }
  }
}
