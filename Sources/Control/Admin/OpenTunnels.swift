import SallyportDeviceProtocol
import SallyportMetrics
import SallyportPolicy
import SallyportProxy
import SallyportWire

/// `/api/v1/tunnels`: CONNECTs, UDP flows, and requests that have switched protocols.
enum OpenTunnels {
  private struct Entry: Encodable, Sendable {
    let id: String
    let user: String
    let device: String?
    let app: String?
    let clientAddress: String?
    let server: String
    let remoteAddress: String?
    let rule: String?
    let tlsVersion: String?
    /// Whether the gateway reads it. It is left out for a sealed tunnel.
    let isTerminated: Bool?
    /// Whether it is a UDP flow. It is left out for any other.
    let isUDP: Bool?
    let tunnelId: String?
    let start: Timestamp
    let duration: Double
    let bytesSent: Int
    let bytesReceived: Int

    init(_ tunnel: TunnelStatus) {
      let task = tunnel.task
      id = task.id.description
      user = tunnel.identity.user
      device = tunnel.identity.device
      app = tunnel.identity.app
      clientAddress = task.clientAddress?.description
      server = tunnel.server.description
      rule = task.rule
      remoteAddress = tunnel.connection?.remote.description
      tlsVersion = tunnel.connection?.tlsVersion?.description
      isTerminated = task.isTerminated ? true : nil
      isUDP = task.kind == .udp ? true : nil
      tunnelId = task.tunnelID?.description
      start = Timestamp(task.start)
      duration = (Instant.now - task.start).inSeconds
      bytesSent = tunnel.bytesSent
      bytesReceived = tunnel.bytesReceived
    }
  }

  private struct List: Encodable {
    let total: Int
    let tunnels: [Entry]
  }

  private static let defaultLimit = 1000
  private static let largestLimit = 10000

  /// Lists the tunnels, newest first.
  static func list(_ request: LocalRequest, from gateway: any RunningGateway) throws(LocalRequestError) {
    let filter = try TaskFilter(request)
    let limit = try min(largestLimit, request.number("limit") ?? defaultLimit)
    gateway.workers.query { worker in
      worker.openTunnels(limit: limit, where: filter.matches)
    } completion: { parts in
      let entries = parts.flatMap(\.newest).map(Entry.init).sorted { $0.start.unixTime > $1.start.unixTime }
      request.respond(json: List(total: parts.reduce(0) { $0 + $1.count }, tunnels: Array(entries.prefix(limit))))
    }
  }

  static func close(_ request: LocalRequest, from gateway: any RunningGateway) {
    let id = TaskID(request.segments[3][...])
    gateway.workers.query { worker in
      id.flatMap(worker.closeTunnel).map { "\($0.identity.user) to \($0.server)" }
    } completion: { (found: [String?]) in
      guard let tunnel = found.compactMap(\.self).first else { return request.respond(404, "No such tunnel is open.") }
      gateway.audit("tunnel.close", by: request.actor, subject: id?.description, detail: tunnel) {
        request.respond(200, "The tunnel is closed.")
      }
    }
  }
}
