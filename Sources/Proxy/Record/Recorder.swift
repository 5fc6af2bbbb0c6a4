package import SallyportMetrics
import SallyportPolicy
import SallyportTransport
import SallyportWire

/// Where every task of one worker ends: in the counters, among the recent records and in the log.
package final class Recorder: TimerDelegate {
  private static let batchSize = 64 << 10
  private static let spareLimit = 1024
  private static let batchAge: Interval = .milliseconds(50)

  /// Without the rules' statistics, which are in their ruleCounters.
  package var counters = Counters()
  /// A ring, in no useful order.
  @exclusivity(unchecked) package private(set) var recent: [TaskRecord] = []

  var isLogging = false

  private let loop: EventLoop
  private let log: any LogSink
  package let recentLimit: Int
  private var oldestRecent = 0
  /// Those that have dropped out of the ring.
  @exclusivity(unchecked) private var spares: [TaskRecord] = []
  private var ruleCounters: [String: RuleCounter] = [:]
  private var forgotten = RuleStatistics()
  @exclusivity(unchecked) private var ids: TaskID.Generator
  private var wallClock: (offset: Int, validUntil: Instant) = (0, Instant(nanoseconds: 0))
  @exclusivity(unchecked) private var encoder = RecordEncoder(nameOfCipherSuite: \.name)
  @exclusivity(unchecked) private var batch: ByteQueue
  private var timer = Timer()

  init(log: any LogSink, recentLimit: Int, on loop: EventLoop) {
    self.loop = loop
    self.log = log
    self.recentLimit = recentLimit
    ids = TaskID.Generator(seed: loop.makeSeed())
    batch = ByteQueue(pool: loop.blocks)
  }

  package var snapshot: Counters {
    var snapshot = counters
    snapshot.rules = ruleCounters.mapValues(\.statistics).filter { !$1.isEmpty }
    return snapshot
  }

  /// Over all rules, those that are gone included.
  package var totals: RuleStatistics {
    ruleCounters.values.reduce(into: forgotten) { $0.add($1.statistics) }
  }

  /// Drops the statistics of rules that are gone, so that years of reloads don't pile up series.
  func forgetRules(unless isKept: (HostPattern) -> Bool) {
    for (rule, counter) in ruleCounters where rule != "none" && rule != "deny" && HostPattern(rule).map(isKept) == false
    {
      forgotten.add(counter.statistics)
      ruleCounters[rule] = nil
    }
  }

  func counter(for rule: String) -> RuleCounter {
    let counter = ruleCounters[rule] ?? RuleCounter(rule: rule)
    ruleCounters[rule] = counter
    return counter
  }

  /// In seconds since 1970, for the start of a record that is new.
  func unixTime(of instant: Instant) -> Int {
    (instant.nanoseconds + wallClock.offset) / 1_000_000_000
  }

  func newRecord(_ kind: TaskMetrics.Kind, start: Instant) -> TaskRecord {
    if start > wallClock.validUntil { wallClock = (Instant.wallClockOffset, start + .seconds(1)) }
    guard var spare = spares.popLast(), isKnownUniquelyReferenced(&spare) else {
      return TaskRecord(TaskMetrics(id: ids.next(), kind: kind, start: start, wallClockOffset: wallClock.offset))
    }
    spare.task.restart(id: ids.next(), kind: kind, start: start, wallClockOffset: wallClock.offset)
    return spare
  }

  func finish(_ record: TaskRecord, _ termination: Termination) {
    record.task.outcome = termination.outcome
    record.task.cause = termination.cause
    record.task.end = .now
    countAndLog(&record.task, in: record.counter.take() ?? counter(for: "none"))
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

  /// It changes nothing in `task`, but an object's property that is only lent gets copied, reference counts and all.
  @inline(never) private func countAndLog(_ task: inout TaskMetrics, in counter: RuleCounter) {
    counter.statistics.add(task)
    if isLogging { addToBatch(task) }
  }

  private func addToBatch(_ record: borrowing TaskMetrics) {
    if batch.isEmpty { timer.set(after: Self.batchAge, for: self, on: loop) }
    encoder.encode(record, into: &batch)
    batch.append("\n")
    if batch.count >= Self.batchSize { flushLog() }
  }
}
