import SallyportConfiguration
import SallyportMetrics
import SallyportPolicy
import SallyportTransport
import SallyportWire

@testable import SallyportProxy

/// The real data plane on a simulated network: its workers, with a registry and logs in memory.
final class SimulatedGateway {
  static let listenAddress = address("10.0.0.1", 8443)
  private static let housekeepingInterval: Interval = .milliseconds(400)

  let registry = MemoryRegistry()
  let transactionLog = MemoryLog()
  let diagnostics = MemoryLog()
  let shared: SharedState
  /// Every address that the gateway has dialled, in order.
  private(set) var dials: [SocketAddress] = []
  /// Called for each dial. It may throw, as the system does when descriptors run out.
  var onDial: (SocketAddress) throws(SystemError) -> Void = { _ in }
  private(set) var workers: [Worker] = []

  private unowned let simulation: Simulation
  private var drivers: [SimulatedDriver] = []
  private var acceptedCount = 0
  private var doesHousekeeping = true

  /// Starts a worker for each buffer pool. They take new connections in turn.
  init(_ configuration: Configuration, blocks: [BlockPool], in simulation: Simulation) throws {
    self.simulation = simulation
    shared = SharedState(
      limits: configuration.limits, workerCount: blocks.count, registry: registry, transactionLog: transactionLog,
      diagnostics: DiagnosticLog(to: diagnostics), descriptorLimit: { [limit = simulation.descriptorLimit] in limit },
      memoryLimit: { [limit = simulation.memoryLimit] in limit })
    let snapshot = try makeSnapshot(of: configuration)
    for pool in blocks {
      let driver = simulation.network.makeDriver(at: Self.listenAddress.address)
      driver.onDial = { [unowned self] address throws(SystemError) in
        dials.append(address)
        try onDial(address)
      }
      let loop = try EventLoop(driver: driver, blocks: pool)
      drivers.append(driver)
      workers.append(
        try Worker(on: loop, listeners: [], snapshot: snapshot, shared: shared, localEndpoints: NoEndpoints()))
    }
    simulation.network.endpoints[Self.listenAddress] = .listening { [unowned self] in accept($0) }
    scheduleHousekeeping()
  }

  // MARK: What it has done

  /// The records so far, worker by worker, each in the order in which they ended.
  var records: [TaskMetrics] { workers.flatMap { $0.recorder.recent.map(\.task) } }
  var outcomes: [Outcome] { records.map(\.outcome) }
  /// The attempts of the last record.
  var attempts: [TransactionMetrics] { records.last?.transactionMetrics ?? [] }
  var counters: Counters { workers.reduce(into: Counters()) { $0.add($1.recorder.allCounters) } }
  var openConnections: Int { shared.connectionQuota.openCount }
  var idleServerConnections: Int { workers.map(\.upstreams.pool.idleCount).reduce(0, +) }
  /// The number of buffers that hold bytes.
  var buffersInUse: Int { workers.map(\.loop.blocks.inUseCount).reduce(0, +) }
  /// The open UDP sockets, worker by worker, each oldest first.
  var datagramSockets: [SimulatedDatagramSocket] { drivers.flatMap(\.datagramSockets) }
  var descriptorsInUse: Int { shared.connectionGovernor.descriptors.usedCount }

  // MARK: What an operator does

  func reload(_ settings: String = "") throws {
    try reload(Self.configuration(settings))
  }

  func reload(_ configuration: Configuration) throws {
    let snapshot = try makeSnapshot(of: configuration)
    onEachWorker { $0.adopt(snapshot) }
  }

  /// Changes the registry, and tells the workers that it concerns `user`, or everybody.
  func changeRegistry(concerning user: String? = nil, _ change: (MemoryRegistry) -> Void) {
    change(registry)
    let changes = user.map { ChangeSet(users: [CaselessName($0)]) } ?? ChangeSet(concernsEverybody: true)
    onEachWorker { $0.apply(changes) }
  }

  /// Runs `body` on each worker's loop. Called by a test itself, it also runs all the immediate effects.
  func onEachWorker(_ body: (Worker) -> Void) {
    simulation.act {
      for (worker, driver) in zip(workers, drivers) { simulation.network.run(on: driver) { body(worker) } }
    }
  }

  // MARK: The end of a simulation

  func stopHousekeeping() {
    doesHousekeeping = false
  }

  /// Lets go of the workers, and returns what they still held, and what is wrong with their records.
  func shutDown() -> [String] {
    var problems = zip(workers, drivers).flatMap { Self.leaks(of: $0, driver: $1) } + sharedLeaks()
    if transactionLog.lines.count != records.count { problems.append("the log lacks records, or has too many") }
    for index in workers.indices.reversed() {
      // Each connection and transaction holds its worker, so one that is kept alive by a cycle shows here.
      weak let worker = workers[index]
      workers.removeLast()
      if worker != nil { problems.append("something still holds a worker") }
    }
    onDial = { _ in }
    return problems
  }

  private static func leaks(of worker: Worker, driver: SimulatedDriver) -> [String] {
    let held = [
      "buffers": worker.loop.blocks.inUseCount, "bytes": worker.loop.blocks.inUseBytes, "sockets": driver.sockets.count,
      "UDP sockets": driver.datagramSockets.count, "waiting handshakes": worker.waitingHandshakeCount,
      "connections": worker.connections.count,
      "tasks": worker.tasks.count, "unauthenticated connections": worker.unauthenticated.count,
      "idle connections": worker.upstreams.pool.idleCount, "lingering sockets": worker.loop.lingeringSockets,
    ]
    let problems = held.filter { $0.value != 0 }.map { "a worker still counts \($0.value) \($0.key)" }.sorted()
    return problems + (hasOneRecordForEachTask(worker, seed: driver.seed) ? [] : ["a task has no record, or two"])
  }

  /// Each task takes the worker's next id, so the recorded ids must be exactly those before the one that comes next.
  private static func hasOneRecordForEachTask(_ worker: Worker, seed: UInt64) -> Bool {
    let recorded = worker.recorder.recent.map(\.task.id)
    var generator = TaskID.Generator(seed: seed)
    let expected = Set(recorded.map { _ in generator.next() })
    return Set(recorded) == expected && worker.recorder.newRecord(.request, start: .now).task.id == generator.next()
  }

  /// A quota that has been given back in full has room for one under a limit of one.
  private func sharedLeaks() -> [String] {
    var limits = Limits()
    limits.connectionsPerAddress = 1
    limits.unauthenticatedPerAddress = 1
    limits.handshakesPerAddress = .max
    let users = ["alice", "bob", "carol", "dave"].map { Identity(user: $0) }
    let checks = [
      "connection slots": shared.connectionQuota.openCount == 0,
      "an address's slots": shared.connectionQuota.attribute(to: Simulation.peerAddress, within: limits) == nil,
      "tunnel slots": users.allSatisfy { shared.userQuotas.openTunnel(for: $0, upTo: 1) },
      "descriptors": shared.connectionGovernor.descriptors.usedCount == 0,
      "places at servers": shared.connectionGovernor.servers.statistics.connections == 0,
      "stored pushes": shared.pushStore.statistics.storedBytes == 0,
    ]
    return checks.filter { !$0.value }.map { "\($0.key) are not given back" }.sorted()
  }

  private func makeSnapshot(of configuration: Configuration) throws -> ConfigurationSnapshot {
    try ConfigurationSnapshot(
      configuration, listeners: [Self.listenAddress], interfaceAddresses: [Self.listenAddress.address], shared: shared)
  }

  private func accept(_ socket: SimulatedSocket) {
    let index = acceptedCount % workers.count
    acceptedCount += 1
    simulation.network.run(on: drivers[index]) { workers[index].accept(.success(drivers[index].adopt(socket))) }
  }

  private func scheduleHousekeeping() {
    simulation.after(Self.housekeepingInterval) { [unowned self] in
      guard doesHousekeeping else { return }
      onEachWorker { $0.doHousekeeping() }
      scheduleHousekeeping()
    }
  }
}
