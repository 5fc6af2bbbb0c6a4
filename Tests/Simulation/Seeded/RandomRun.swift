import SallyportMetrics
import SallyportPolicy
import SallyportWire
import TestSupport

/// One seed's run: a gateway with two workers, a few clients, the site's servers, and disturbances at random times.
///
/// One seed in four has delays, short writes and harmless reloads, but no faults. Every permitted task must then succeed.
final class RandomRun {
  struct Result {
    let violations: [String]
    /// What happened, in order, for somebody who replays the seed.
    let story: [String]
    /// The kinds of situation that came up.
    let situations: Set<String>
    let trace: UInt64
  }

  /// What a few hundred seeds must have come across.
  static let expectedSituations: Set<String> = [
    "ok", "unauthenticated", "not_allowed", "device_blocked", "address_prohibited", "rate_limited", "revoked",
    "connection_refused", "connection_timeout", "connection_terminated", "http_response_timeout",
    "http_response_incomplete", "client_closed", "idle_timeout", "request", "tunnel", "push", "reused connection",
    "repeated GET", "repeated POST", "repeated PUT", "dropped on the wire",
  ]
  /// The time within which disturbances happen, in milliseconds. Most tasks are sent within it.
  private static let busyPeriod = 1200
  /// By this time every timeout has had its turn, so every task must be over.
  private static let deadline: Interval = .seconds(900)

  let simulation: Simulation
  let hasFaults: Bool
  let invariants: Invariants
  var random: SeededGenerator
  private(set) var rights = SimulatedIntranet.Rights()

  private let gateway: SimulatedGateway
  private let start: Instant
  private var tasks: [RandomTask] = []
  private var clients: [RandomClient] = []
  private var servers: [RandomServer] = []
  private var story: [String] = []
  private var hasHadTightLimits = false

  init(in simulation: Simulation) throws {
    self.simulation = simulation
    start = simulation.now
    random = SeededGenerator(seed: Int(simulation.network.random.next() >> 1))
    hasFaults = !random.chance(oneIn: 4)
    rights.variant = hasFaults ? random.choice([.usual, .usual, .withTightLimits]) : .usual
    gateway = try simulation.startGateway(SimulatedIntranet.configuration(rights.variant), workers: 2)
    hasHadTightLimits = rights.variant == .withTightLimits
    invariants = Invariants(of: gateway)
  }

  func play() throws -> Result {
    setUpNetwork()
    servers = SimulatedIntranet.Target.allCases.flatMap { target in
      target.addresses.map { RandomServer(for: target, at: $0, in: self) }
    }
    for _ in 0..<random.number(1...3) { addClient() }
    for _ in 0..<random.number(0...8) {
      simulation.after(random.delay(upToMilliseconds: Self.busyPeriod)) { [unowned self] in disturb() }
    }

    repeat {
      simulation.advance(.seconds(2))
    } while !clients.allSatisfy(\.isDone) && simulation.now < start + Self.deadline && !simulation.network.hasSpun
    // What is still on its way arrives, and what the gateway has given up on is noticed.
    simulation.advance(.seconds(2))
    for task in tasks { invariants.checkEnds(of: task, mustSucceed: !hasFaults) }

    simulation.endPeers()
    let records = gateway.records.sorted { $0.end < $1.end }
    invariants.checkRecords(records, of: tasks, keptConnectionsOpen: !hasHadTightLimits)
    story += records.map {
      "record of \($0.traceID.flatMap { Int($0.hex) } ?? 0): \($0.kind) \($0.outcome) \($0.cause ?? "")"
    }
    let leaks = simulation.finish()
    return Result(
      violations: invariants.violations + leaks, story: story, situations: situations(in: records),
      trace: simulation.network.trace)
  }

  func task(numbered number: Int?) -> RandomTask? {
    tasks.first { $0.number == number }
  }

  /// Adds a line to the story.
  func note(_ event: String) {
    story.append("\((simulation.now - start).nanoseconds / 1_000_000) ms: \(event)")
  }

  private func setUpNetwork() {
    simulation.network.conditions = SimulatedNetwork.Conditions(
      latency: 0...random.choice([0, 1, 5, 20]), bufferSize: random.choice([8 << 10, 64 << 10, 512 << 10]),
      hasShortWrites: !random.chance(oneIn: 4))
    note("\(hasFaults ? "with" : "without") faults, \(rights.variant), \(simulation.network.conditions)")
    simulation.dns.records[SimulatedIntranet.Target.moving.host] = [
      SimulatedIntranet.Target.moving.addresses[0].address
    ]
    simulation.dns.timeToLive = .milliseconds(random.choice([0, 100, 60_000]))
    simulation.dns.delay = random.delay(upToMilliseconds: 50)
    gateway.onDial = { [unowned self] address in
      note("the gateway dials \(address)")
      invariants.checkDial(of: address, rights: rights, tasks: tasks)
    }
  }

  private func addClient() {
    let user = random.choice([SimulatedIntranet.User.alice, .alice, .bob, .bob, .dave, .dave, .mallory])
    let own = (0..<random.number(2...7)).map { RandomTask(number: tasks.count + $0 + 1, user: user, using: &random) }
    tasks += own
    let client = RandomClient(user, sending: own, in: self)
    clients.append(client)
    client.start()
  }

  private func disturb() {
    guard hasFaults else { return reload(.usual) }
    let server = random.choice(servers).server
    switch random.number(0...9) {
    case 0...2: reload(random.choice(SimulatedIntranet.Variant.allCases))
    case 3:
      changeRights { $0.isLaptopBlocked.toggle() }
      gateway.changeRegistry(concerning: "dave") { $0.laptop?.isBlocked = rights.isLaptopBlocked }
      invariants.checkLiveTasks(rights: rights, tasks: tasks)
    case 4:
      note("a client resets its connection")
      random.choice(clients).resetConnection()
    case 5:
      note("every server resets or closes its connections")
      for connection in servers.flatMap(\.server.connections) {
        if random.chance(oneIn: 2) { connection.reset() } else { connection.drain() }
      }
    case 6:
      note("\(server.address) stops listening")
      server.stopListening()
    case 7:
      note("\(server.address) drops all packets")
      simulation.network.endpoints[server.address] = .silent
      for connection in server.connections { connection.wire.dropsPackets = true }
    default:
      let moved = random.choice(SimulatedIntranet.Target.moving.addresses).address
      note("moving.corp.test moves to \(moved.description)")
      simulation.dns.records[SimulatedIntranet.Target.moving.host] = [moved]
    }
  }

  private func reload(_ variant: SimulatedIntranet.Variant) {
    changeRights { $0.variant = variant }
    do { try gateway.reload(SimulatedIntranet.configuration(variant)) } catch {
      invariants.report("a reload failed: \(error)")
    }
    invariants.checkLiveTasks(rights: rights, tasks: tasks)
  }

  private func changeRights(_ change: (inout SimulatedIntranet.Rights) -> Void) {
    change(&rights)
    if rights.variant == .withTightLimits { hasHadTightLimits = true }
    note("now in force: \(rights)")
    for task in tasks where task.exchange != nil { task.rightsSinceSent.append(rights) }
  }

  private func situations(in records: [TaskMetrics]) -> Set<String> {
    var situations = Set(records.flatMap { [$0.outcome.rawValue, $0.kind.rawValue] })
    for record in records {
      if record.transactionMetrics.contains(where: \.isReusedConnection) { situations.insert("reused connection") }
      if record.transactionMetrics.count(where: { $0.requestStartDate != nil }) > 1 {
        situations.insert("repeated \(String(record.request.methodName))")
      }
    }
    if tasks.contains(where: \.wasDroppedOnTheWire) { situations.insert("dropped on the wire") }
    return situations
  }
}
