import SallyportConfiguration
import SallyportPolicy
import SallyportRegistry
import SallyportTransport
import SallyportWire

/// Reads the configuration again, off the loops, and puts it in force everywhere or nowhere. Used on the main loop.
final class Reloader: @unchecked Sendable {
  struct Report: Encodable, Sendable {
    let warnings: [String]
    /// Keys whose new values wait for a restart or an upgrade.
    let needsRestart: [String]
  }

  typealias Completion = (Result<Report, StartupError>) -> Void

  private(set) var snapshot: ConfigurationSnapshot
  private(set) var counts: [String: Int] = ["ok": 0, "failed": 0]
  /// Of the last reload.
  private(set) var failure: StartupError?
  private(set) var loadedAt: Instant = .now
  var onStart: () -> Void = {}
  var onEnd: Completion = { _ in }

  private let path: String
  private let listeners: [SocketAddress]
  private let workers: Workers
  private let shared: SharedState
  private let fixedAtStart: KeyValuePairs<String, AnyHashable>
  private var running: [Completion] = []
  /// Those that ask during a reload get the next one, since the file may have changed after it was read.
  private var waiting: [Completion] = []

  init(
    of path: String, from snapshot: ConfigurationSnapshot, listeners: [SocketAddress], workers: Workers,
    shared: SharedState
  ) {
    self.path = path
    self.snapshot = snapshot
    self.listeners = listeners
    self.workers = workers
    self.shared = shared
    fixedAtStart = snapshot.configuration.settingsFixedAtStart
  }

  func reload(completion: @escaping Completion = { _ in }) {
    waiting.append(completion)
    if running.isEmpty { startNext() }
  }

  /// For rotation. Opening can block, as on a network file system.
  func reopenLog() {
    try? startThread { [shared, destination = snapshot.configuration.log.transactions] in
      do throws(StartupError) {
        shared.transactionLog.redirect(to: try LogFile(destination))
      } catch {
        shared.diagnostics.log("the old log stays open: \(error)")
      }
    }
  }

  private func startNext() {
    running = waiting
    waiting = []
    onStart()
    do {
      try startThread { [self, destination = snapshot.configuration.log.transactions] in
        let result = Result { try load() }
        // A rotation must not wait for somebody to mend the file.
        if case .failure = result, let file = try? LogFile(destination) { shared.transactionLog.redirect(to: file) }
        workers.mainLoop.post { self.apply(result) }
      }
    } catch {
      apply(.failure(error))
    }
  }

  private func load() throws -> ConfigurationSnapshot {
    let snapshot = try ConfigurationSnapshot(Configuration.load(path: path), listeners: listeners, shared: shared)
    let destination = snapshot.configuration.log.transactions
    // Lines that the workers still hold for a log that is switched off belong in the old one.
    if destination != .discarded { shared.transactionLog.redirect(to: try LogFile(destination)) }
    return snapshot
  }

  private func apply(_ result: Result<ConfigurationSnapshot, any Error>) {
    switch result {
    case .failure(let error): finish(.failure(StartupError(description: "\(error)")))
    case .success(let fresh):
      let earlier = snapshot
      snapshot = fresh
      let changed = zip(fixedAtStart, fresh.configuration.settingsFixedAtStart).filter { $0.value != $1.value }
      workers.ask {
        $0.adopt(fresh)
      } completion: { _ in
        // Held until now, so that it is this thread which frees a large table, and no worker.
        withExtendedLifetime(earlier) {}
        self.finish(.success(Report(warnings: fresh.configuration.warnings, needsRestart: changed.map(\.0.key))))
      }
    }
  }

  private func finish(_ result: Result<Report, StartupError>) {
    switch result {
    case .success(let report):
      failure = nil
      loadedAt = .now
      for warning in report.warnings { shared.diagnostics.log("warning: \(warning)") }
      for key in report.needsRestart { shared.diagnostics.log("the new \(key) needs a restart or an upgrade") }
      shared.diagnostics.log("reloaded \(path)")
    case .failure(let error):
      failure = error
      shared.diagnostics.log("the reload failed, and the old configuration keeps serving: \(error)")
    }
    counts[failure == nil ? "ok" : "failed", default: 0] += 1
    onEnd(result)
    for completion in running { completion(result) }
    running = []
    if !waiting.isEmpty { startNext() }
  }
}

extension Configuration {
  /// These are built into sockets, threads and tables.
  fileprivate var settingsFixedAtStart: KeyValuePairs<String, AnyHashable> {
    [
      "listen": "\(listen)", "workers": "\(workers ?? availableCores)", "admin.listen": admin?.listen.description ?? "",
      "backend.listen": backend?.listen.description ?? "", "registry.database": registry?.database,
      "limits.log_buffer": "\(limits.logBuffer)", "limits.recent_transactions": "\(limits.recentTransactions)",
      "limits.push_store": "\(limits.pushStore)", "limits.push_size": "\(limits.pushSize)",
    ]
  }
}
