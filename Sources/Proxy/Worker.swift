import SallyportConfiguration
import SallyportPolicy
package import SallyportTransport
package import SallyportWire

/// Work that a worker does on behalf of an identity, and must be able to take back.
protocol LiveTask: AnyObject {
  var identity: Identity { get }
  /// Whether it is a CONNECT, a UDP flow or an upgraded request that has been answered.
  var isOpenTunnel: Bool { get }
  /// The memory that it holds, apart from what the device's connection does.
  var bufferedBytes: Int { get }

  /// Decides again under the current configuration, registry and time, and ends the task if it has lost its right.
  func reauthorize()
  /// Ends the task. Calls after the first do nothing.
  func end(_ termination: Termination)
  /// Adds to the history what the task has done since the last call.
  func addProgressToHistory()
}

extension LiveTask {
  /// Does nothing, for the tasks that the history leaves out: terminated tunnels and the gateway's own requests.
  func addProgressToHistory() {}
}

/// The data plane on one event loop: its connections from devices, their transactions, and its connections to servers.
///
/// Other threads reach a worker only through `loop.post`.
package final class Worker: @unchecked Sendable {
  package let loop: EventLoop
  package let shared: SharedState
  package let upstreams: Upstreams
  package let recorder: Recorder
  package let identities: IdentityValidator
  let assertions = AssertionCache()
  let unauthenticated = UnauthenticatedConnections()
  let visitors = VisitorSessions()
  let handshakes: HandshakeQueue
  let memoryGuard: MemoryGuard
  let localEndpoints: any LocalEndpoints

  /// The connections from devices, including closed ones whose socket still has bytes to deliver.
  var connections = SlotTable<DownstreamConnection>()
  #if !DEBUG
    @exclusivity(unchecked)
  #endif
  var tasks = SlotTable<any LiveTask>()
  #if !DEBUG
    @exclusivity(unchecked)
  #endif
  var destinations: DestinationCache

  package private(set) var snapshot: ConfigurationSnapshot
  /// A copy of the registry's keys, so that a request takes no lock.
  package private(set) var signingKeys: SigningKeys
  // Copies of what each request reads from the snapshot.
  #if !DEBUG
    @exclusivity(unchecked)
  #endif
  private(set) var timeouts: Timeouts
  #if !DEBUG
    @exclusivity(unchecked)
  #endif
  private(set) var limits: Limits
  private(set) var logsQueries: Bool

  private let listeners: [Listener]
  private let serverShareGuard: ServerShareGuard

  package init(
    on loop: EventLoop, listeners: [Listener], snapshot: ConfigurationSnapshot, shared: SharedState,
    localEndpoints: any LocalEndpoints
  ) throws {
    let configuration = snapshot.configuration
    self.loop = loop
    self.listeners = listeners
    self.snapshot = snapshot
    self.shared = shared
    self.localEndpoints = localEndpoints
    serverShareGuard = ServerShareGuard(shared: shared)
    timeouts = configuration.timeouts
    limits = configuration.limits
    logsQueries = configuration.log.includesQueries
    signingKeys = shared.registry.signingKeys
    identities = IdentityValidator(authenticator: snapshot.authenticator, registry: shared.registry)
    upstreams = try Upstreams(under: snapshot, shared: shared, on: loop)
    handshakes = HandshakeQueue(on: loop)
    memoryGuard = MemoryGuard(within: shared.memory, on: loop)
    recorder = Recorder(log: shared.transactionLog, recentLimit: limits.recentTransactions, on: loop)
    recorder.isLogging = configuration.log.transactions != .discarded
    recorder.refusals = configuration.portal == nil ? nil : shared.refusals
    destinations = DestinationCache(policy: snapshot.policy, recorder: recorder)
    keepHistory(under: configuration)
    memoryGuard.start(for: self)
    visitors.start(for: self)
  }

  /// The number of TLS handshakes that wait for their turn.
  package var waitingHandshakeCount: Int { handshakes.count }

  /// The registry's devices that have a connection to this worker.
  package var connectedDevices: [(id: String, address: IPAddress)] { connections.members.compactMap(\.device) }

  /// Accepts connections and runs the loop, for the life of the process.
  package func run() {
    for listener in listeners { listener.start(onAccept: accept) }
    loop.run()
  }

  /// Takes a connection from a device, or notes why a listener could not accept one.
  package func accept(_ result: Result<Socket, SystemError>) {
    loop.assertOnLoop()
    switch result {
    case .success(let socket): DownstreamConnection(socket, on: self).start()
    case .failure(let error):
      recorder.counters.refusedConnections[ConnectionQuota.Limit.descriptors.rawValue, default: 0] += 1
      shared.diagnostics.logRateLimited("cannot accept connections: \(error)")
    }
  }

  /// Takes no new connections, lets running transactions finish, and ends those that outlast `timeout`.
  package func drain(within timeout: Interval, completion: @escaping () -> Void) {
    loop.assertOnLoop()
    for listener in listeners { listener.close() }
    for connection in connections.members { connection.drain() }
    WorkerDrain(of: self, until: .now + timeout, completion: completion).check()
  }

  /// Switches to a new configuration within one turn of the loop, so that no request sees a mix of two.
  package func adopt(_ snapshot: ConfigurationSnapshot) {
    loop.assertOnLoop()
    let configuration = snapshot.configuration
    let previousRules = self.snapshot.configuration.accessList
    self.snapshot = snapshot
    timeouts = configuration.timeouts
    limits = configuration.limits
    logsQueries = configuration.log.includesQueries
    identities.adopt(snapshot.authenticator)
    assertions.removeAll()
    memoryGuard.readLimits()

    recorder.isLogging = configuration.log.transactions != .discarded
    recorder.refusals = configuration.portal == nil ? nil : shared.refusals
    keepHistory(under: configuration)
    // A rule's metrics outlast it by one reload, so that a scrape sees what its removal revoked.
    recorder.forgetRules { configuration.accessList.hasEntry(for: $0) || previousRules.hasEntry(for: $0) }
    destinations = DestinationCache(policy: snapshot.policy, recorder: recorder)

    do {
      try upstreams.adopt(snapshot)
    } catch {
      shared.diagnostics.log("a worker keeps its old DNS servers: \(error)")
    }
    visitors.renewIdentities()
    for connection in connections.members { connection.reauthorize() }
    for task in tasks.members { task.reauthorize() }
  }

  /// Takes in a change to the registry, and reauthorizes the connections and tasks of the users whom it concerns.
  package func apply(_ changes: ChangeSet) {
    loop.assertOnLoop()
    signingKeys = shared.registry.signingKeys
    identities.readRegistry()
    guard changes.concernsEverybody || !changes.users.isEmpty else { return }
    visitors.apply(changes)
    for connection in connections.members where changes.concerns(connection.identity?.caselessUser) {
      connection.reauthorize()
    }
    upstreams.pool.pauseQueues {
      for task in tasks.members where changes.concerns(task.identity.caselessUser) {
        task.reauthorize()
      }
    }
  }

  /// Does the periodic checks: it ends what has outlived its credential, and what holds more than its share.
  package func doHousekeeping() {
    loop.assertOnLoop()
    expireCredentials()
    memoryGuard.doHousekeeping()
    serverShareGuard.check(self)
    if recorder.history?.isDue == true { handOverHistory() }
    shared.connectionGovernor.servers.raiseLearntLimits()
  }

  /// Returns a permit for the same identity and target under the current configuration, registry and time.
  /// `request` is nil for a sealed tunnel or a UDP flow.
  func renew(_ permit: borrowing Permit, for request: RequestHead?, noting record: TaskRecord?) throws(Termination)
    -> Permit
  {
    let destination = destinations.successor(of: permit.destination)
    let identity = try identities.revalidate(permit.identity)
    try visitors.checkIsOpen(identity.visitorSession)
    let decision =
      request.map { destination.decide($0, for: identity) } ?? destination.decideSealedTunnel(for: identity)
    record?.note(decision, about: destination)
    return try Permit(decision, for: identity, to: destination)
  }

  private func keepHistory(under configuration: Configuration) {
    recorder.history?.handOver()
    recorder.history = configuration.history.map { _ in
      HistoryCollector(for: shared.history, under: configuration.accessList, on: loop)
    }
  }

  /// Looks at connections and tasks only if a credential that is in use has expired.
  private func expireCredentials() {
    let now = Instant.unixTime
    guard identities.takeExpiry(dueBy: now) else { return }
    for connection in connections.members { connection.reauthorize() }
    upstreams.pool.pauseQueues {
      for task in tasks.members {
        if task.identity.isValid(atUnixTime: now) {
          identities.watchExpiry(at: task.identity.expiry)
        } else {
          task.reauthorize()
        }
      }
    }
  }
}
