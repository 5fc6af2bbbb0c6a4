import SallyportDeviceProtocol
import SallyportMetrics
import SallyportPolicy
import SallyportProxy
import SallyportWire

/// `/api/v1/tunnels`: CONNECTs, and requests that have switched protocols.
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
    let start: Timestamp
    let duration: Double
    let bytesSent: Int
    let bytesReceived: Int

    init(_ tunnel: TunnelStatus) {
      let task = tunnel.task
      let identity = tunnel.identity
      let connection = tunnel.connection
      id = task.id.description
      user = identity.user
      device = identity.device
      app = identity.app
      clientAddress = task.clientAddress?.description
      server = tunnel.server.description
      rule = task.rule
      remoteAddress = connection?.remote.description
      tlsVersion = connection?.tlsVersion?.description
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

  /// Newest first.
  static func list(_ call: LocalRequest, from gateway: any RunningGateway) throws(LocalRequestError) {
    let filter = try TaskFilter(call)
    let limit = try min(largestLimit, call.number("limit") ?? defaultLimit)
    gateway.workers.ask { worker in
      worker.openTunnels(limit: limit, where: filter.matches)
    } completion: { parts in
      let entries = parts.flatMap(\.newest).map(Entry.init).sorted { $0.start.unixTime > $1.start.unixTime }
      call.answer(json: List(total: parts.reduce(0) { $0 + $1.count }, tunnels: Array(entries.prefix(limit))))
    }
  }

  static func close(_ call: LocalRequest, from gateway: any RunningGateway) {
    let id = TaskID(call.segments[3][...])
    gateway.workers.ask { worker in
      id.flatMap(worker.closeTunnel).map { "\($0.identity.user) to \($0.server)" }
    } completion: { (found: [String?]) in
      guard let tunnel = found.compactMap(\.self).first else { return call.answer(404, "No such tunnel is open.") }
      gateway.audit("tunnel.close", by: call.actor, subject: id?.description, detail: tunnel) {
        call.answer(200, "The tunnel is closed.")
      }
    }
  }
}
