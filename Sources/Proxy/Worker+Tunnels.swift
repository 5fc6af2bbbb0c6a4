package import SallyportMetrics
package import SallyportPolicy
import SallyportTransport
package import SallyportWire

/// The state of one open tunnel at one moment, for the admin API.
package struct TunnelStatus: Sendable {
  package let task: TaskMetrics
  package let identity: Identity
  package let server: Endpoint
  package let connection: ConnectionDetails?
  package let bytesSent: Int
  package let bytesReceived: Int
}

/// A task that is listed among the open tunnels while `isOpenTunnel`.
protocol ListedTunnel: LiveTask {
  var record: TaskRecord { get }
  var status: TunnelStatus { get }
}

extension Transaction {
  var status: TunnelStatus {
    TunnelStatus(
      task: record.task, identity: identity, server: permit.target, connection: metrics.connection,
      bytesSent: upload.byteCount, bytesReceived: download?.byteCount ?? 0)
  }
}

extension TunnelTransaction: ListedTunnel {}
extension UDPTransaction: ListedTunnel {}
extension ForwardedRequest: ListedTunnel {}

/// Open tunnels are CONNECTs, UDP flows, and requests that have switched protocols.
extension Worker {
  package var openTunnelCount: Int { tasks.members.count(where: \.isOpenTunnel) }

  /// Counts a tunnel against its user, or throws if they have too many.
  func claimTunnel(for identity: Identity) throws(Termination) {
    guard shared.userQuotas.openTunnel(for: identity, upTo: limits.tunnelsPerIdentity) else {
      throw Termination(.rateLimited, cause: "too many open tunnels")
    }
  }

  /// Returns how many open tunnels match, and the newest `limit` of them.
  package func openTunnels(limit: Int, where isMatch: (TaskMetrics) -> Bool) -> (count: Int, newest: [TunnelStatus]) {
    let matches = openTunnels.filter { isMatch($0.record.task) }
    let newestFirst = matches.map { (start: $0.record.task.start, tunnel: $0) }.sorted { $0.start > $1.start }
    return (matches.count, newestFirst.prefix(limit).map { $0.tunnel.status })
  }

  /// Closes the tunnel with this id on an administrator's word. Returns nil if this worker has no such tunnel.
  package func closeTunnel(_ id: TaskID) -> TunnelStatus? {
    guard let tunnel = openTunnels.first(where: { $0.record.task.id == id }) else { return nil }
    let status = tunnel.status
    tunnel.end(Termination(.revoked, cause: "an administrator closed it"))
    return status
  }

  private var openTunnels: [any ListedTunnel] {
    tasks.members.filter(\.isOpenTunnel).compactMap { $0 as? any ListedTunnel }
  }
}
