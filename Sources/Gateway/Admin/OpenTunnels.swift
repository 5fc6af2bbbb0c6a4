import SallyportMetrics
import SallyportPolicy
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

    init(_ tunnel: Transaction) {
      let task = tunnel.record.task
      let identity = tunnel.permit.identity
      let connection = tunnel.metrics.connection
      id = task.id.description
      user = identity.user
      device = identity.device
      app = identity.app
      clientAddress = task.clientAddress?.description
      server = tunnel.permit.target.description
      rule = task.rule
      remoteAddress = connection?.remote.description
      tlsVersion = connection?.tlsVersion?.description
      start = Timestamp(task.start)
      duration = (Instant.now - task.start).inSeconds
      bytesSent = tunnel.upload.byteCount
      bytesReceived = tunnel.download?.byteCount ?? 0
    }
  }

  private struct List: Encodable {
    let total: Int
    let tunnels: [Entry]
  }

  private static let defaultLimit = 1000
  private static let largestLimit = 10000

  /// Newest first.
  static func list(_ call: LocalRequest, from gateway: GatewayProcess) throws(LocalRequestError) {
    let filter = try TaskFilter(call)
    let limit = try min(largestLimit, call.number("limit") ?? defaultLimit)
    gateway.workers.ask { worker in
      let tunnels = worker.openTunnels.filter { filter.matches($0.record.task) }
      let newest = tunnels.map { (start: $0.record.task.start, tunnel: $0) }.sorted { $0.start > $1.start }
      return (count: tunnels.count, entries: newest.prefix(limit).map { Entry($0.tunnel) })
    } completion: { parts in
      let entries = parts.flatMap(\.entries).sorted { $0.start.unixTime > $1.start.unixTime }
      call.answer(json: List(total: parts.reduce(0) { $0 + $1.count }, tunnels: Array(entries.prefix(limit))))
    }
  }

  static func close(_ call: LocalRequest, from gateway: GatewayProcess) {
    let id = TaskID(call.segments[3][...])
    gateway.workers.ask { worker in
      let tunnel = worker.openTunnels.first { $0.record.task.id == id }
      tunnel?.end(Termination(.revoked, cause: "an administrator closed it"))
      return tunnel.map { "\($0.permit.identity.user) to \($0.permit.target)" }
    } completion: { (found: [String?]) in
      guard let tunnel = found.compactMap(\.self).first else { return call.answer(404, "No such tunnel is open.") }
      gateway.audit("tunnel.close", by: call.actor, subject: id?.description, detail: tunnel) {
        call.answer(200, "The tunnel is closed.")
      }
    }
  }
}
