import SallyportConfiguration
import SallyportPolicy
import SallyportTransport
import SallyportWire

/// One loop and all that lives on it. Other threads reach it only through `loop.post`.
final class Worker: @unchecked Sendable {
  let loop: EventLoop
  let deployment: Deployment
  let shared: Shared
  let timeouts: Timeouts
  let authenticator: Authenticator
  let resolver: Resolver
  let pool: ConnectionPool
  let memberHealth: MemberHealth
  let recorder: Recorder
  @exclusivity(unchecked) var destinations: DestinationCache
  var connections: SlotTable<DeviceConnection> = SlotTable()
  @exclusivity(unchecked) var transactions: SlotTable<Transaction> = SlotTable()
  private let listener: Listener

  init(on loop: EventLoop, listener: Listener, deployment: Deployment, shared: Shared) throws {
    let configuration = deployment.configuration
    self.loop = loop
    self.listener = listener
    self.deployment = deployment
    self.shared = shared
    timeouts = configuration.timeouts
    authenticator = Authenticator(directory: configuration.directory)
    resolver = try Resolver(
      servers: configuration.dns.servers, hosts: configuration.dns.hosts, timeout: timeouts.dns, on: loop)
    pool = ConnectionPool(limits: deployment.outgoingLimits, on: loop)
    memberHealth = MemberHealth(setAsideFor: timeouts.setAside)
    recorder = Recorder(log: shared.transactionLog, recentLimit: configuration.limits.recentTransactions, on: loop)
    destinations = DestinationCache(accessList: configuration.accessList, recorder: recorder)
  }

  func run() {
    listener.start(onAccept: accept)
    loop.run()
  }

  /// Takes nothing new, and ends what is still running after `patience`.
  func drain(within patience: Interval, completion: @escaping () -> Void) {
    listener.close()
    for connection in connections.members { connection.drain() }
    Drain(of: self, until: .now + patience, completion: completion).alarmRang()
  }

  private func accept(_ result: Result<Socket, SystemError>) {
    switch result {
    case .success(let socket):
      let address = socket.remoteAddress.address
      if let limit = shared.connectionQuota.admit(address) {
        socket.close()
        recorder.counters.refusedConnections[limit.rawValue, default: 0] += 1
        return shared.diagnostics.sayOfPeer("refused a connection from \(address): limits.\(limit.rawValue) is reached")
      }
      socket.onRelease = { [shared] in shared.connectionQuota.release(address) }
      DeviceConnection(socket, on: self).start()
    case .failure(let error):
      recorder.counters.refusedConnections["descriptors", default: 0] += 1
      shared.diagnostics.sayOfPeer("cannot accept connections: \(error)")
    }
  }
}
