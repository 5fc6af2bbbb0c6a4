import SallyportConfiguration
import SallyportControl
import SallyportPolicy
import SallyportProxy
import SallyportRegistry
import SallyportTransport
import SallyportWire

/// Reads the configuration again, off the loops, and puts it in force everywhere or nowhere. Used on the main loop.
final class Reloader: @unchecked Sendable {
  /// A configuration, made ready for the workers and for the main loop's listeners.
  struct Prepared: Sendable {
    let snapshot: ConfigurationSnapshot
    let serviceTLS: ServiceTLS

    init(_ configuration: Configuration, listeners: [SocketAddress], shared: SharedState) throws {
      snapshot = try ConfigurationSnapshot(
        configuration, listeners: listeners, interfaceAddresses: IPAddress.interfaceAddresses(), shared: shared)
      serviceTLS = try ServiceTLS(configuration)
    }
  }

  typealias Completion = (Result<ReloadReport, GatewayError>) -> Void

  /// The configuration that is in force.
  private(set) var current: Prepared
  private(set) var history = ReloadHistory()
  var onStart: () -> Void = {}
  var onEnd: Completion = { _ in }

  private let path: String
  private let listeners: [SocketAddress]
  private let workers: Workers
  private let shared: SharedState
  private let transactionLog: LogWriter
  private let fixedAtStart: KeyValuePairs<String, AnyHashable>
  /// The completions of the reload that is running.
  private var running: [Completion] = []
  /// The completions that wait for the next reload, since the file may have changed after the running one read it.
  private var waiting: [Completion] = []

  init(
    of path: String, from initial: Prepared, listeners: [SocketAddress], workers: Workers,
    shared: SharedState, transactionLog: LogWriter
  ) {
    self.path = path
    current = initial
    self.transactionLog = transactionLog
    self.listeners = listeners
    self.workers = workers
    self.shared = shared
    fixedAtStart = initial.snapshot.configuration.settingsFixedAtStart
  }

  func reload(completion: @escaping Completion = { _ in }) {
    waiting.append(completion)
    if running.isEmpty { startNext() }
  }

  /// Opens the transaction log again, for rotation. It uses a thread, since opening can block on a network file system.
  func reopenLog() {
    try? startThread { [shared, transactionLog, destination = current.snapshot.configuration.log.transactions] in
      do throws(GatewayError) {
        transactionLog.redirect(to: try LogFile(destination))
      } catch {
        shared.diagnostics.log("the old log stays open: \(error)")
      }
    }
  }

  private func startNext() {
    workers.mainLoop.assertOnLoop()
    running = waiting
    waiting = []
    onStart()
    do {
      try startThread { [self, destination = current.snapshot.configuration.log.transactions] in
        let result = Result { try load() }
        // A log rotation must not wait for somebody to fix the configuration.
        if case .failure = result, let file = try? LogFile(destination) { transactionLog.redirect(to: file) }
        workers.mainLoop.post { self.apply(result) }
      }
    } catch {
      apply(.failure(error))
    }
  }

  private func load() throws -> Prepared {
    let prepared = try Prepared(Configuration.load(path: path), listeners: listeners, shared: shared)
    let destination = prepared.snapshot.configuration.log.transactions
    // Lines that the workers still hold for a log that is switched off belong in the old one.
    if destination != .discarded { transactionLog.redirect(to: try LogFile(destination)) }
    return prepared
  }

  private func apply(_ result: Result<Prepared, any Error>) {
    workers.mainLoop.assertOnLoop()
    switch result {
    case .failure(let error): finish(.failure(GatewayError(description: "\(error)")))
    case .success(let fresh):
      let earlier = current
      current = fresh
      let changed = zip(fixedAtStart, fresh.snapshot.configuration.settingsFixedAtStart).filter { $0.value != $1.value }
      workers.query {
        $0.adopt(fresh.snapshot)
      } completion: { _ in
        // The old configuration is kept until now, so that this thread frees its large tables, and no worker does.
        withExtendedLifetime(earlier) {}
        self.finish(
          .success(ReloadReport(warnings: fresh.snapshot.configuration.warnings, needsRestart: changed.map(\.0.key))))
      }
    }
  }

  private func finish(_ result: Result<ReloadReport, GatewayError>) {
    switch result {
    case .success(let report):
      for warning in report.warnings { shared.diagnostics.log("warning: \(warning)") }
      for key in report.needsRestart { shared.diagnostics.log("the new \(key) needs a restart or an upgrade") }
      shared.diagnostics.log("reloaded \(path)")
    case .failure(let error):
      shared.diagnostics.log("the reload failed, and the old configuration keeps serving: \(error)")
    }
    history.note(result)
    onEnd(result)
    for completion in running { completion(result) }
    running = []
    if !waiting.isEmpty { startNext() }
  }
}

extension Configuration {
  /// The settings that a reload can't change, because they are built into sockets, threads and tables.
  fileprivate var settingsFixedAtStart: KeyValuePairs<String, AnyHashable> {
    [
      "listen": "\(listen)", "workers": "\(workers ?? availableCores)", "admin.listen": admin?.listen.description ?? "",
      "backend.listen": backend?.listen.description ?? "", "registry.database": registry?.database,
      "limits.log_buffer": "\(limits.logBuffer)", "limits.recent_transactions": "\(limits.recentTransactions)",
      "limits.push_store": "\(limits.pushStore)", "limits.push_size": "\(limits.pushSize)",
    ]
  }
}
