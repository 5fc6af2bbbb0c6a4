import Glibc
package import SallyportConfiguration
package import SallyportControl
import SallyportPolicy
package import SallyportProxy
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
    /// Draining, while a successor has the listeners.
    case replaced(by: SuccessorProcess)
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
  private let housekeeping: HousekeepingTimer
  private let transactionLog: LogWriter
  private let standardError: LogWriter
  private let services: [ServiceListener]
  private let serviceManager = ServiceManager()
  private var inheritedDescriptors: InheritedDescriptors = .fromEnvironment()
  private var phase: Phase = .serving
  private var hasReloadedDuringUpgrade = false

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
    let control = try ControlPlane(configuration, diagnostics: diagnostics)
    guard control.isCurrent || inheritedDescriptors.predecessors.isEmpty else {
      throw GatewayError(description: "the registry is away, and only the old process has it in memory")
    }

    let shared = SharedState(
      limits: configuration.limits, workerCount: loops.count, registry: control, transactionLog: transactionLog,
      diagnostics: diagnostics, descriptorLimit: { Self.descriptorLimit })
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
      of: path, from: initial, listeners: addresses, workers: workers, shared: shared, transactionLog: transactionLog)
    housekeeping = HousekeepingTimer(among: workers)
  }

  package var snapshot: ConfigurationSnapshot { reloader.current.snapshot }
  package var serviceTLS: ServiceTLS { reloader.current.serviceTLS }
  package var reloads: ReloadHistory { reloader.history }
  package var trafficSamples: [TrafficSample] { housekeeping.sampler.samples }
  package var droppedLogLines: Int { transactionLog.droppedLines }
  package var isDraining: Bool { if case .replaced = phase { true } else { isStopping } }
  package var isStopping: Bool { if case .stopping = phase { true } else { false } }

  /// Serves until SIGTERM, SIGINT or an upgrade, and returns when the transactions that were running have drained.
  package func run() throws {
    loop.handleSignal(SIGTERM) { self.stop() }
    loop.handleSignal(SIGINT) { self.stop() }
    loop.handleSignal(SIGHUP) { self.reload(by: "signal") { _ in } }
    loop.handleSignal(SIGUSR1) { self.reloader.reopenLog() }
    loop.handleSignal(SIGUSR2) { self.upgrade(by: "signal") { _ in } }
    reloader.onStart = { if !self.isStopping { self.serviceManager.reloading() } }
    reloader.onEnd = reloaded
    for worker in workers.all { try startThread { worker.run() } }
    let maintainControlPlane = try control.start(in: self)
    housekeeping.start { [serviceManager] in
      serviceManager.notifyWatchdog()
      maintainControlPlane()
    }
    for service in services { service.start(for: self) }
    shared.diagnostics.log("listening on \(address)")
    serviceManager.ready(status: "Serving")
    inheritedDescriptors.signalPredecessors()
    loop.run()
    let deadline = Instant.now + Self.logFlushTimeout
    transactionLog.waitUntilWritten(deadline: deadline)
    standardError.waitUntilWritten(deadline: deadline)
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
      phase = .upgrading(
        try SuccessorProcess(inheriting: inheritedDescriptors, on: loop) { self.handle($0) }, completion)
    } catch {
      upgradeFailed("cannot start \(CommandLine.arguments[0]): \(error)", completion)
    }
  }

  package func reload(completion: @escaping (Result<ReloadReport, GatewayError>) -> Void) {
    forwardReload()
    reloader.reload(completion: completion)
  }

  /// Makes the successor reload too, since it may have read the file before it changed.
  private func forwardReload() {
    switch phase {
    case .upgrading: hasReloadedDuringUpgrade = true
    case .replaced(let successor): kill(successor.process, SIGHUP)
    case .serving, .stopping: break
    }
  }

  private func handle(_ event: SuccessorProcess.Event) {
    switch (event, phase) {
    case (.ready, .upgrading(let successor, let completion)):
      phase = .replaced(by: successor)
      if hasReloadedDuringUpgrade { forwardReload() }
      serviceManager.handOver(to: successor.process)
      shared.diagnostics.log("process \(successor.process) has taken over, and this one drains")
      completion(.success(successor.process))
      for service in services { service.close() }
      reloader.reload()
      drain(within: snapshot.configuration.timeouts.drain)
    case (.failed(let cause), .upgrading(_, let completion)):
      phase = .serving
      upgradeFailed(cause, completion)
    case (.reloaded, _): reloader.reload()
    default: break
    }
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
    guard !isStopping else { return }
    serviceManager.ready(status: reloads.failure.map { "Serving the old configuration: \($0)" } ?? "Serving")
  }

  /// Starts draining. A second signal ends the remaining transactions at once.
  private func stop() {
    guard !isStopping else { return drain(within: .seconds(0)) }
    if case .upgrading(let successor, let completion) = phase {
      kill(successor.process, SIGTERM)
      upgradeFailed("the gateway was told to stop", completion)
    }
    phase = .stopping
    serviceManager.stopping()
    shared.diagnostics.log("draining; signal again to stop at once")
    drain(within: snapshot.configuration.timeouts.drain)
  }

  private func drain(within timeout: Interval) {
    workers.queryAsync { worker, reply in
      worker.drain(within: timeout) { reply(()) }
    } completion: { [self] (_: [Void]) in
      if case .replaced = phase { stop(onceEmpty: services[...]) } else { loop.stop() }
    }
  }

  private func stop(onceEmpty services: ArraySlice<ServiceListener>) {
    guard let first = services.first else { return loop.stop() }
    first.whenEmpty { self.stop(onceEmpty: services.dropFirst()) }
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
