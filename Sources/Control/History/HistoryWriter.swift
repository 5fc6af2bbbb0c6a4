import SallyportConfiguration
import SallyportMetrics
import SallyportPolicy
import SallyportProxy
import SallyportRegistry
import SallyportTransport
import SallyportWire

/// Moves the unsaved history into the registry every few seconds, and removes what has expired. It works in batches on
/// the registry's thread, so that other jobs get their turns. It is used on the main loop.
final class HistoryWriter: TimerDelegate, @unchecked Sendable {
  /// With the 3 seconds for which a worker sums, this keeps what a crash loses under 10 seconds.
  private static let interval: Interval = .seconds(4)
  private static let expiryInterval: Interval = .seconds(60)
  /// The pause after finding that another node is writing.
  private static let busyPause: Interval = .milliseconds(15)
  private static let sumsPerBatch = 200
  private static let incidentsPerBatch = 100
  /// The number of days for which incidents are kept, unless the retention is shorter.
  private static let incidentDays = 30

  private let unsaved: UnsavedHistory
  private let registryWriter: RegistryWriter
  private let registryCache: RegistryCache
  private let workers: Workers
  private let diagnostics: DiagnosticLog

  /// What is left of the round of saving that is running.
  private var sums: ArraySlice<UnsavedHistory.Sum> = []
  private var incidents: ArraySlice<Incident> = []
  /// Those who wait for the running round, or nil if none runs.
  private var waitingForRound: [() -> Void]?
  /// Those who came after it had begun, and so need another.
  private var waitingForNextRound: [() -> Void] = []
  private var due = Instant.now + interval
  private var expiryDue: Instant = .now
  private var isFailing = false
  private var timer = Timer()

  init(in gateway: any RunningGateway, registryWriter: RegistryWriter) {
    self.registryWriter = registryWriter
    unsaved = gateway.shared.history
    registryCache = gateway.control.registryCache
    workers = gateway.workers
    diagnostics = gateway.shared.diagnostics
  }

  /// The number of tasks that are not in the history, because it could not be saved for too long.
  var droppedTasks: Int { unsaved.droppedTasks }

  func runIfDue(under settings: Configuration.History?) {
    if .now >= due, waitingForRound == nil { save {} }
    if .now >= expiryDue, let settings { expire(keepingDays: settings.retentionDays) }
  }

  /// Saves all that the workers have handed over until now. `completion` is also called if that fails.
  func save(completion: @escaping () -> Void) {
    waitingForNextRound.append(completion)
    if waitingForRound == nil { startRound() }
  }

  /// Saves all that has happened on this node until now. `completion` is also called if that fails or takes too long,
  /// since the history that the registry has is then better than none.
  func saveUpToNow(completion: @escaping () -> Void) {
    let wait = BoundedWait(for: .seconds(3), on: workers.mainLoop, then: completion)
    workers.query {
      $0.handOverHistory()
    } completion: { [self] _ in
      save(completion: wait.finish)
    }
  }

  func timerFired() {
    saveNextBatch()
  }

  private func startRound() {
    due = .now + Self.interval
    guard sums.isEmpty, incidents.isEmpty else {
      // What a failed round has left is saved first, in a round of its own, so that it never grows.
      waitingForRound = []
      return saveNextBatch()
    }
    waitingForRound = waitingForNextRound
    waitingForNextRound = []
    let all = unsaved.takeAll()
    sums = all.sums[...]
    incidents = all.incidents[...]
    saveNextBatch()
  }

  private func saveNextBatch() {
    guard !sums.isEmpty || !incidents.isEmpty else { return endRound(hasFailed: false) }
    let batch = Array(sums.prefix(Self.sumsPerBatch))
    let incidentBatch = Array(incidents.prefix(Self.incidentsPerBatch))
    registryWriter.read(for: workers.mainLoop, from: .gateway("history")) { [registryCache] registry in
      let owned = incidentBatch.map { incident in
        var incident = incident
        incident.userID = incident.user.map(registryCache.userID(forCurrentOrFormerName:)) ?? ""
        return incident
      }
      return try registry.saveHistory(batch.flatMap(registryCache.historyAdditions), incidents: owned)
    } completion: { [self] result in
      switch result {
      case .success(true):
        isFailing = false
        sums.removeFirst(batch.count)
        incidents.removeFirst(incidentBatch.count)
        saveNextBatch()
      case .success(false): timer.set(after: Self.busyPause, for: self, on: workers.mainLoop)
      case .failure(let error):
        // The registry's health has logged a fault that other jobs meet too.
        if !isFailing, registryWriter.health.isHealthy {
          diagnostics.log("the history can't be saved, and waits in memory. \(error.message)")
        }
        isFailing = true
        endRound(hasFailed: true)
      }
    }
  }

  private func endRound(hasFailed: Bool) {
    var completions = waitingForRound.take() ?? []
    if hasFailed {
      completions += waitingForNextRound
      waitingForNextRound = []
    } else {
      sums = []
      incidents = []
    }
    if !waitingForNextRound.isEmpty { startRound() }
    for completion in completions { completion() }
  }

  private func expire(keepingDays days: Int) {
    expiryDue = .never
    let now = Instant.unixTime
    registryWriter.read(for: workers.mainLoop, from: .gateway("history")) { registry in
      try registry.expireHistory(
        before: DatedUsage.day(of: now) - days, incidentsBefore: now - min(days, Self.incidentDays) * 86400)
    } completion: { [self] result in
      let hasMore = (try? result.get()) == true
      expiryDue = hasMore ? .now : .now + Self.expiryInterval
    }
  }
}

extension RegistryCache {
  /// Returns the id of the user who has a name, or who had it before a rename. It is empty if that is nobody, or unclear.
  func userID(forCurrentOrFormerName name: String) -> String {
    if let user = user(named: name) { return user.id }
    let former = users(formerlyNamed: CaselessName(name))
    return former.count == 1 ? former[0].id : ""
  }

  /// Returns what a sum adds to each kind of series. The versions are those that the device last reported.
  func historyAdditions(of sum: UnsavedHistory.Sum) -> [HistoryAddition] {
    let key = sum.key
    var access = HistorySeries(.access)
    access.user = key.user
    let registered = key.device.flatMap(device)?.device
    access.userID = registered?.userID ?? userID(forCurrentOrFormerName: key.user)
    access.device = key.device ?? ""
    access.app = key.app ?? ""
    access.outcome = key.outcome.rawValue

    var software = access
    software.kind = .software
    software.appVersion = registered?.appVersion ?? ""
    software.os = registered?.os ?? ""

    access.server = key.server
    var server = HistorySeries(.server)
    server.server = key.server
    server.outcome = access.outcome

    let all = [access, key.isClientsFault ? nil : server, key.outcome == .ok ? software : nil]
    return all.compactMap(\.self).map { HistoryAddition(sum.usage, to: $0, rule: key.rule) }
  }
}
