package import SallyportMetrics
import SallyportPolicy
import SallyportTransport
import SallyportWire

/// Records each finished task of one worker: in the counters, the recent records, the history and the log.
package final class Recorder: TimerDelegate {
  private static let batchSize = 64 << 10
  private static let spareLimit = 1024
  private static let batchAge: Interval = .milliseconds(50)

  /// The worker's counters, apart from the rules' statistics, which each `RuleCounter` keeps.
  package var counters = Counters()
  /// The latest records, as a ring buffer in no useful order.
  #if !DEBUG
    @exclusivity(unchecked)
  #endif
  package private(set) var recent: [TaskRecord] = []

  /// The datagrams of the UDP flows that have ended.
  var datagrams = DatagramCounts()
  var isLogging = false
  /// Where refusals are kept, or nil without a portal to show them.
  var refusals: RefusalHistory?
  /// Where tasks are summed for the registry's history, or nil if none is kept.
  #if !DEBUG
    @exclusivity(unchecked)
  #endif
  var history: HistoryCollector?

  private let loop: EventLoop
  private let log: any LogSink
  package let recentLimit: Int
  private var oldestRecent = 0
  /// The records that have dropped out of the ring, kept for reuse.
  #if !DEBUG
    @exclusivity(unchecked)
  #endif
  private var spares: [TaskRecord] = []
  private var ruleCounters: [String: RuleCounter] = [:]
  /// The statistics of the rules that have been removed.
  private var removedRuleTotals = RuleStatistics()
  #if !DEBUG
    @exclusivity(unchecked)
  #endif
  private var ids: TaskID.Generator
  private var wallClock: (offset: Int, validUntil: Instant) = (0, Instant(nanoseconds: 0))
  #if !DEBUG
    @exclusivity(unchecked)
  #endif
  private var encoder = RecordEncoder(nameOfCipherSuite: \.name)
  #if !DEBUG
    @exclusivity(unchecked)
  #endif
  private var batch: ByteQueue
  private var timer = Timer()

  init(log: any LogSink, recentLimit: Int, on loop: EventLoop) {
    self.loop = loop
    self.log = log
    self.recentLimit = recentLimit
    ids = TaskID.Generator(seed: loop.makeSeed())
    batch = ByteQueue(pool: loop.blocks)
  }

  /// All the counters, with the rules' statistics filled in.
  package var allCounters: Counters {
    var snapshot = counters
    snapshot.rules = ruleCounters.mapValues(\.statistics).filter { !$1.isEmpty }
    return snapshot
  }

  /// The statistics of all rules together, including those that have been removed.
  package var totals: RuleStatistics {
    ruleCounters.values.reduce(into: removedRuleTotals) { $0.add($1.statistics) }
  }

  /// Drops the statistics of rules that are gone, so that years of reloads don't pile up metrics.
  func forgetRules(unless isKept: (HostPattern) -> Bool) {
    for (rule, counter) in ruleCounters where rule != "none" && rule != "deny" && HostPattern(rule).map(isKept) == false
    {
      removedRuleTotals.add(counter.statistics)
      ruleCounters[rule] = nil
    }
  }

  func counter(for rule: String) -> RuleCounter {
    let counter = ruleCounters[rule] ?? RuleCounter(rule: rule)
    ruleCounters[rule] = counter
    return counter
  }

  /// Converts the start of a new record to seconds since 1970.
  func unixTime(of instant: Instant) -> Int {
    (instant.nanoseconds + wallClock.offset) / 1_000_000_000
  }

  func newRecord(_ kind: TaskMetrics.Kind, start: Instant) -> TaskRecord {
    if start > wallClock.validUntil { wallClock = (Instant.wallClockOffset, start + .seconds(1)) }
    guard var spare = spares.popLast(), isKnownUniquelyReferenced(&spare) else {
      return TaskRecord(TaskMetrics(id: ids.next(), kind: kind, start: start, wallClockOffset: wallClock.offset))
    }
    spare.task.reset(id: ids.next(), kind: kind, start: start, wallClockOffset: wallClock.offset)
    spare.wait = nil
    spare.hasCarriedRequests = false
    return spare
  }

  func finish(_ record: TaskRecord, _ termination: Termination) {
    loop.assertOnLoop()
    record.task.outcome = termination.outcome
    record.task.cause = termination.cause
    record.task.end = .now
    countAndLog(&record.task, in: record.counter.take() ?? counter(for: "none"))
    if termination.outcome != .ok { rememberIfRefused(record, termination) }
    if termination.outcome != .ok || record.isSlow { history?.addUnusual(record, endedBy: termination) }
    guard recent.count == recentLimit else { return recent.append(record) }
    var replaced = record
    swap(&replaced, &recent[oldestRecent])
    oldestRecent = oldestRecent + 1 == recentLimit ? 0 : oldestRecent + 1
    if spares.count < Self.spareLimit { spares.append(replaced) }
  }

  func flushLog() {
    if !batch.isEmpty { log.write(Array(batch.bytes)) }
    batch.removeAll()
  }

  package func timerFired() {
    flushLog()
  }

  /// Counts and logs a task. `task` is `inout` though nothing changes it, because borrowing an object's property would
  /// copy it, reference counts and all.
  @inline(never) private func countAndLog(_ task: inout TaskMetrics, in counter: RuleCounter) {
    counter.statistics.add(task)
    if isLogging { addToBatch(task) }
  }

  @inline(never) private func rememberIfRefused(_ record: TaskRecord, _ termination: Termination) {
    guard let refusals, termination.outcome.isRefusal, let user = record.task.user,
      let server = record.task.request.server
    else { return }
    if record.task.kind == .udp, termination.meansNoUDP { return }
    let device = record.task.device
    let entry = RefusalHistory.Entry(
      server: server, device: device, termination: termination, id: record.task.id, time: Instant.unixTime)
    let isRegistered = device != nil || record.isLinked || record.task.isPublished
    refusals.add(entry, for: RefusalHistory.Owner(user: user, isRegistered: isRegistered))
  }

  private func addToBatch(_ record: borrowing TaskMetrics) {
    if batch.isEmpty { timer.set(after: Self.batchAge, for: self, on: loop) }
    encoder.encode(record, into: &batch)
    batch.append("\n")
    if batch.count >= Self.batchSize { flushLog() }
  }
}
