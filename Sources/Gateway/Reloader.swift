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

  /// A configuration that has been read, with its logs open. A log that is switched off has no file, since the lines
  /// that are still on their way belong in the old one.
  private struct Loaded: Sendable {
    let prepared: Prepared
    let transactionLog: LogFile?
    let auditLog: LogFile?
  }

  typealias Completion = (Result<ReloadReport, GatewayError>) -> Void

  /// How long a reload, a look at the watched files, or the reopening of the log may wait for its files.
  static let fileTimeout: Interval = .seconds(8)
  /// The most threads that each kind of job may leave waiting.
  static let threadLimit = 16

  /// The configuration that is in force.
  private(set) var current: Prepared
  private(set) var history = ReloadHistory()
  /// Whether files are being read or put in force. One such job runs at a time.
  private(set) var isBusy = false
  var onStart: () -> Void = {}
  var onEnd: Completion = { _ in }

  private let path: String
  private let listeners: [SocketAddress]
  private let workers: Workers
  private let shared: SharedState
  private let jobs: BlockingJobs
  private let transactionReopener: LogReopener
  private let auditReopener: LogReopener
  private let auditLog: AuditLogWriter
  private let fixedAtStart: KeyValuePairs<String, AnyHashable>
  /// The completions of the reload that is running.
  private var running: [Completion] = []
  /// The completions that wait for the next reload, since the file may have changed after the running one read it.
  private var waiting: [Completion] = []

  init(
    of path: String, from initial: Prepared, listeners: [SocketAddress], workers: Workers,
    shared: SharedState, transactionLog: LogWriter, auditLog: AuditLogWriter
  ) {
    self.path = path
    current = initial
    self.listeners = listeners
    self.workers = workers
    self.shared = shared
    jobs = BlockingJobs(timeout: Self.fileTimeout, threadLimit: Self.threadLimit, on: workers.mainLoop)
    self.auditLog = auditLog
    transactionReopener = LogReopener(
      of: transactionLog, at: initial.snapshot.configuration.log.transactions,
      jobs: BlockingJobs(timeout: Self.fileTimeout, threadLimit: Self.threadLimit, on: workers.mainLoop),
      diagnostics: shared.diagnostics)
    auditReopener = LogReopener(
      of: auditLog.writer, at: initial.snapshot.configuration.log.audit, isDurable: true,
      jobs: BlockingJobs(timeout: Self.fileTimeout, threadLimit: Self.threadLimit, on: workers.mainLoop),
      diagnostics: shared.diagnostics)
    fixedAtStart = initial.snapshot.configuration.settingsFixedAtStart
    for reopener in [transactionReopener, auditReopener] {
      reopener.onFailure = { [unowned self] in history.failedLogReopenings += 1 }
    }
  }

  func reopenLogs() {
    transactionReopener.reopen()
    auditReopener.reopen()
  }

  func reload(completion: @escaping Completion = { _ in }) {
    waiting.append(completion)
    if !isBusy { startNext() }
  }

  /// Puts a configuration in force that is derived from the current one. It is no reload: the log stays open, and
  /// nobody else is told. Call it only while this is not busy.
  /// - Parameters:
  ///   - name: What `derive` does, for errors.
  ///   - derive: Runs off the loops, with the current configuration and its path. Nil leaves everything as it is.
  ///   - completion: Is told whether the configuration was replaced.
  func amend(
    _ name: String, by derive: @escaping @Sendable (Configuration, String) throws -> Configuration?,
    completion: @escaping (Result<Bool, GatewayError>) -> Void
  ) {
    isBusy = true
    let prepare: @Sendable () throws -> Prepared? = { [self, inForce = current.snapshot.configuration] in
      try derive(inForce, path).map { try Prepared($0, listeners: listeners, shared: shared) }
    }
    jobs.run(name, prepare) { [self] result in
      func end() {
        completion(result.map { $0 != nil })
        startNext()
      }
      if case .success(let fresh?) = result { putInForce(fresh, completion: end) } else { end() }
    }
  }

  /// Records why the files of a group on disk are not those in force. Nil says that they are.
  func setCause(_ cause: String?, ofUnused group: WatchedFiles) {
    history.unusedFiles[group] = cause
  }

  /// Starts the reload that is waiting, if there is one.
  private func startNext() {
    workers.mainLoop.assertOnLoop()
    isBusy = !waiting.isEmpty
    guard isBusy else { return }
    running = waiting
    waiting = []
    onStart()
    jobs.run("reading the configuration and its files", { try self.load() }, completion: apply)
  }

  /// Reads the configuration and opens its logs. It blocks, and puts nothing in force.
  private func load() throws -> Loaded {
    let prepared = try Prepared(Configuration.load(path: path), listeners: listeners, shared: shared)
    let log = prepared.snapshot.configuration.log
    return try Loaded(
      prepared: prepared, transactionLog: log.transactions == .discarded ? nil : LogFile(log.transactions),
      auditLog: log.audit == .discarded ? nil : LogFile(log.audit, isDurable: true))
  }

  private func apply(_ result: Result<Loaded, GatewayError>) {
    workers.mainLoop.assertOnLoop()
    switch result {
    case .failure(let error):
      // A log rotation must not wait for somebody to fix the configuration.
      reopenLogs()
      finish(.failure(error))
    case .success(let loaded):
      let fresh = loaded.prepared
      let log = fresh.snapshot.configuration.log
      transactionReopener.move(to: log.transactions, openedAs: loaded.transactionLog)
      auditReopener.move(to: log.audit, openedAs: loaded.auditLog)
      auditLog.destination = log.audit
      let changed = zip(fixedAtStart, fresh.snapshot.configuration.settingsFixedAtStart).filter { $0.value != $1.value }
      putInForce(fresh) {
        self.finish(
          .success(ReloadReport(warnings: fresh.snapshot.configuration.warnings, needsRestart: changed.map(\.0.key))))
      }
    }
  }

  private func putInForce(_ fresh: Prepared, completion: @escaping () -> Void) {
    let earlier = current
    current = fresh
    workers.query {
      $0.adopt(fresh.snapshot)
    } completion: { _ in
      // The old configuration is kept until now, so that this thread frees its large tables, and no worker does.
      withExtendedLifetime(earlier) {}
      completion()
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
    startNext()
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
