import Glibc
package import SallyportConfiguration
package import SallyportControl
import SallyportPolicy
package import SallyportProxy
package import SallyportRegistry
package import SallyportTransport
package import SallyportWire

/// The running process: a worker on each core, and a main loop for signals and the admin listener.
/// Apart from its constants, it is used on the main loop only.
package final class GatewayProcess: RunningGateway, @unchecked Sendable {
  package typealias UpgradeCompletion = (Result<Int32, GatewayError>) -> Void

  /// The stages of the process's life. A failed upgrade returns to `serving`.
  private enum Phase {
    case serving
    /// A successor is starting, and this process still serves.
    case upgrading(SuccessorProcess, UpgradeCompletion)
    /// Draining, while a later process has the listeners. The successor is nil once it has handed them on and ended.
    case replaced(by: SuccessorProcess?)
    /// Draining, and starting a process in place of a successor that has died. It is nil between two attempts.
    case restarting(SuccessorProcess?)
    /// Draining, after SIGTERM or SIGINT.
    case stopping
  }

  /// How long a log destination that is stuck may delay the exit.
  private static let logFlushTimeout: Interval = .seconds(2)

  package let version: String
  package let address: SocketAddress
  package let startedAt: Instant = .now
  package let startedAtUnixTime = Instant.unixTime
  package let loop: EventLoop
  package let workers: Workers
  package let shared: SharedState
  package let control: ControlPlane
  package private(set) var failedUpgrades = 0

  private let reloader: Reloader
  private let fileWatchers: [FileWatcher]
  private let housekeeping: HousekeepingTimer
  private let transactionLog: LogWriter
  private let auditLogWriter: AuditLogWriter
  private let standardError: LogWriter
  private let services: [ServiceListener]
  private let serviceManager = ServiceManager()
  private let restarts: RestartTimer
  private var inheritedDescriptors: InheritedDescriptors = .fromEnvironment()
  private var phase: Phase = .serving
  private var hasReloadedDuringUpgrade = false
  private var hasDrained = false
  /// Why the process must exit with a failure.
  private var failure: GatewayError?

  /// Binds the listeners and opens the log, so that all that can fail has failed before `run`.
  package init(_ configuration: Configuration, readFrom path: String, version: String) throws {
    self.version = version
    address = configuration.listen
    let loop = try EventLoop()
    let loops = try (0..<(configuration.workers ?? availableCores)).map { _ in try EventLoop() }
    var inherited = inheritedDescriptors.listeners
    let listeners = try Self.listen(at: address, on: loops, taking: &inherited)
    let serviceAddresses: [(SocketAddress?, ServiceListener.Role)] = [
      (configuration.admin?.listen, .admin), (configuration.backend?.listen, .backend),
    ]
    services = try serviceAddresses.compactMap { address, role in
      try address.map { try ServiceListener(Self.listen(at: $0, on: [loop], taking: &inherited)[0], role: role) }
    }
    for unused in inherited { close(unused) }
    inheritedDescriptors.listeners = (listeners + services.map(\.listener)).map(\.descriptorNumber)

    let addresses = [address] + services.map(\.listener.address)

    standardError = try LogWriter(to: LogFile(descriptor: STDERR_FILENO), bufferLimit: 1 << 20)
    let diagnostics = DiagnosticLog(to: standardError)
    transactionLog = try LogWriter(
      to: LogFile(configuration.log.transactions), bufferLimit: configuration.limits.logBuffer
    ) {
      diagnostics.log("cannot write the transaction log, so lines are dropped: \($0)")
    }
    auditLogWriter = try AuditLogWriter(for: configuration, diagnostics: diagnostics)
    let control = try ControlPlane(configuration, diagnostics: diagnostics, auditLog: auditLogWriter)
    guard control.isCurrent || inheritedDescriptors.predecessors.isEmpty else {
      throw GatewayError(description: "the registry is away, and only the old process has it in memory")
    }

    let shared = SharedState(
      limits: configuration.limits, workerCount: loops.count, registry: control, transactionLog: transactionLog,
      diagnostics: diagnostics, descriptorLimit: { Self.descriptorLimit },
      memoryLimit: { [count = loops.count] in ProcessMemory.limit(workerCount: count) })
    let initial = try Reloader.Prepared(configuration, listeners: addresses, shared: shared)
    let all = try loops.map { loop in
      try Worker(
        on: loop, listeners: listeners.filter { $0.loop === loop }, snapshot: initial.snapshot, shared: shared,
        localEndpoints: control.makeLocalEndpoints(on: loop))
    }
    self.loop = loop
    self.shared = shared
    self.control = control
    workers = Workers(all: all, mainLoop: loop)
    reloader = Reloader(
      of: path, from: initial, listeners: addresses, workers: workers, shared: shared, transactionLog: transactionLog,
      auditLog: auditLogWriter)
    fileWatchers = WatchedFiles.allCases.map { [reloader] group in
      FileWatcher(of: group, for: reloader, diagnostics: diagnostics, on: loop)
    }
    housekeeping = HousekeepingTimer(among: workers)
    restarts = RestartTimer(on: loop)
  }

  package var snapshot: ConfigurationSnapshot { reloader.current.snapshot }
  package var serviceTLS: ServiceTLS { reloader.current.serviceTLS }
  package var reloads: ReloadHistory { reloader.history }
  package var trafficSamples: [TrafficSample] { housekeeping.sampler.samples }
  package var droppedLogLines: Int { transactionLog.droppedLines }
  package var auditLog: any AuditLog { auditLogWriter }
  package var droppedAuditLines: Int { auditLogWriter.writer.droppedLines }
  package var isStopping: Bool { if case .stopping = phase { true } else { false } }
  package var isDraining: Bool {
    switch phase {
    case .serving, .upgrading: false
    case .replaced, .restarting, .stopping: true
    }
  }

  /// Serves until SIGTERM, SIGINT or an upgrade, and returns when the transactions that were running have drained.
  /// It throws if its successor has died, and no other could be started.
  package func run() throws {
    loop.handleSignal(SIGTERM) { self.stop() }
    loop.handleSignal(SIGINT) { self.stop() }
    loop.handleSignal(SIGHUP) { self.reload(by: "signal") { _ in } }
    loop.handleSignal(SIGUSR1) { self.reloader.reopenLogs() }
    loop.handleSignal(SIGUSR2) { self.upgrade(by: "signal") { _ in } }
    reloader.onStart = { if !self.isDraining { self.serviceManager.reloading() } }
    reloader.onEnd = reloaded
    for worker in workers.all { try startThread { worker.run() } }
    housekeeping.start(onTick: try control.start(in: self), onAllAnswered: serviceManager.notifyWatchdog)
    for watcher in fileWatchers { watcher.start() }
    for service in services { service.start(for: self) }
    shared.diagnostics.log("listening on \(address)")
    serviceManager.ready(status: "Serving")
    inheritedDescriptors.signalPredecessors()
    loop.run()
    let deadline = Instant.now + Self.logFlushTimeout
    auditLogWriter.writer.waitUntilWritten(deadline: deadline)
    transactionLog.waitUntilWritten(deadline: deadline)
    standardError.waitUntilWritten(deadline: deadline)
    if let failure { throw failure }
  }

  /// Starts a new process on the same sockets, and drains once that serves. Until then, and if it fails, this one does.
  package func upgrade(completion: @escaping UpgradeCompletion) {
    guard case .serving = phase else {
      return upgradeFailed("this process is already upgrading or draining", completion)
    }
    guard !Self.endsContainerOnExit else {
      return upgradeFailed(
        "the gateway is process 1 of its container, or that process's command, so the new process would be killed when "
          + "this one exits; start a new container instead", completion)
    }
    guard !control.hasUnsavedActions else {
      return upgradeFailed(
        "an order is not yet saved in the registry, and the new process would not know of it", completion)
    }
    do {
      phase = .upgrading(try startSuccessor(), completion)
    } catch {
      upgradeFailed(error.description, completion)
    }
  }

  package func reload(completion: @escaping (Result<ReloadReport, GatewayError>) -> Void) {
    forwardReload()
    reloader.reload(completion: completion)
  }

  /// Makes the successor reload too, since it may have read the file before it changed.
  private func forwardReload() {
    switch phase {
    case .upgrading, .restarting: hasReloadedDuringUpgrade = true
    case .replaced(let successor?): kill(successor.process, SIGHUP)
    case .serving, .replaced(nil), .stopping: break
    }
  }

  private func startSuccessor() throws(GatewayError) -> SuccessorProcess {
    hasReloadedDuringUpgrade = false
    do {
      return try SuccessorProcess(inheriting: inheritedDescriptors, on: loop) { self.handle($0, of: $1) }
    } catch {
      throw GatewayError(description: "cannot start \(CommandLine.arguments[0]): \(error)")
    }
  }

  private func handle(_ event: SuccessorProcess.Event, of process: pid_t) {
    switch (event, phase) {
    case (.ready, .upgrading(let successor, let completion)):
      handOver(to: successor)
      completion(.success(process))
      for service in services { service.close() }
      // The workers close the rest, and other descriptors then take these numbers.
      inheritedDescriptors.listeners = []
      drain(within: snapshot.configuration.timeouts.drain)
    case (.ready, .restarting(let successor?)):
      handOver(to: successor)
      exitIfDrained()
    case (.failed(let cause), .upgrading(_, let completion)):
      phase = .serving
      upgradeFailed(cause, completion)
    case (.failed(let cause), .restarting): restartSuccessor(because: cause)
    case (.reloaded, _): reloader.reload()
    case (.ended(let isLast), _): successorEnded(process, isLast: isLast)
    default: break
    }
  }

  private func handOver(to successor: SuccessorProcess) {
    phase = .replaced(by: successor)
    if hasReloadedDuringUpgrade { forwardReload() }
    serviceManager.handOver(to: successor.process)
    shared.diagnostics.log("process \(successor.process) has taken over, and this one drains")
    reloader.reload()
  }

  private func successorEnded(_ process: pid_t, isLast: Bool) {
    let exit = SuccessorProcess.reap(process)
    guard case .replaced = phase else { return }
    phase = .replaced(by: nil)
    guard isLast else { return }
    let cause = "process \(process), which had taken over, \(exit)"
    serviceManager.takeBack(status: "The \(cause)")
    // A clean exit means that somebody has stopped the service.
    if exit.isClean { serviceManager.stopping() } else { restartSuccessor(because: cause) }
  }

  /// Starts another successor, since nothing listens any more. This process keeps what it carries meanwhile.
  private func restartSuccessor(because cause: String) {
    phase = .restarting(nil)
    let isScheduled = restarts.schedule { [self] in
      guard case .restarting = phase else { return }
      do throws(GatewayError) {
        phase = .restarting(try startSuccessor())
      } catch {
        restartSuccessor(because: error.description)
      }
    }
    shared.diagnostics.log("\(cause); \(isScheduled ? "starting another" : "giving up")")
    guard !isScheduled else { return }
    failure = GatewayError(description: "no process could be started to take over: \(cause)")
    phase = .stopping
    // A service manager starts the gateway again only when this process has gone.
    if serviceManager.isPresent { drain(within: .seconds(0)) }
    exitIfDrained()
  }

  private func upgradeFailed(_ cause: String, _ completion: UpgradeCompletion) {
    failedUpgrades += 1
    shared.diagnostics.log("the upgrade failed: \(cause)")
    completion(.failure(GatewayError(description: cause)))
  }

  private func reloaded(_ result: Result<ReloadReport, GatewayError>) {
    // A process that was replaced reloads because its successor said so, which has told the earlier ones too.
    if case .replaced = phase { return }
    if case .success = result { inheritedDescriptors.signalPredecessors() }
    guard !isDraining else { return }
    serviceManager.ready(status: reloads.failure.map { "Serving the old configuration: \($0)" } ?? "Serving")
  }

  /// Starts draining. A second signal ends the remaining transactions at once.
  private func stop() {
    guard !isStopping else { return drain(within: .seconds(0)) }
    if case .upgrading(let successor, let completion) = phase {
      kill(successor.process, SIGTERM)
      upgradeFailed("the gateway was told to stop", completion)
    }
    if case .restarting(let successor?) = phase { kill(successor.process, SIGTERM) }
    phase = .stopping
    serviceManager.stopping()
    shared.diagnostics.log("draining; signal again to stop at once")
    drain(within: snapshot.configuration.timeouts.drain)
  }

  private func drain(within timeout: Interval) {
    workers.queryAsync { worker, reply in
      worker.drain(within: timeout) { reply(()) }
    } completion: { [self] (_: [Void]) in
      control.saveBeforeExit(on: loop) { [self] in
        logFinalCheckpoint { [self] in
          hasDrained = true
          exitIfDrained()
        }
      }
    }
  }

  /// Ends the main loop, unless something still needs this process: a transaction, a restart or, after an upgrade, a
  /// connection to one of its services.
  private func exitIfDrained(awaiting services: ArraySlice<ServiceListener>? = nil) {
    guard hasDrained else { return }
    if case .restarting = phase { return }
    let remaining = services ?? self.services[...]
    guard !isStopping, let first = remaining.first else { return loop.stop() }
    first.whenEmpty { self.exitIfDrained(awaiting: remaining.dropFirst()) }
  }

  private static func listen(at address: SocketAddress, on loops: [EventLoop], taking inherited: inout [Int32])
    throws(GatewayError) -> [Listener]
  {
    do {
      return try Listener.group(at: address, on: loops, taking: &inherited)
    } catch {
      throw GatewayError(description: "cannot listen on \(address): \(error)")
    }
  }
}
