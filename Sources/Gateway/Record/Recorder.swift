import SallyportMetrics
import SallyportPolicy
import SallyportTransport
import SallyportWire

/// Where every task of one worker ends: in the counters, among the recent records and in the log.
final class Recorder: TimerDelegate {
  private static let batchSize = 64 << 10
  private static let spareLimit = 1024
  private static let batchAge: Interval = .milliseconds(50)

  /// Without the rules' statistics, which are in their tallies.
  var counters = Counters()
  /// A ring, in no useful order.
  @exclusivity(unchecked) private(set) var recent: [TaskRecord] = []

  var isLogging = false

  private let loop: EventLoop
  private let log: LogWriter
  let recentLimit: Int
  private var oldestRecent = 0
  /// Those that have dropped out of the ring.
  @exclusivity(unchecked) private var spares: [TaskRecord] = []
  private var tallies: [String: RuleCounter] = [:]
  private var forgotten = RuleStatistics()
  @exclusivity(unchecked) private var ids = TaskID.Generator()
  private var wallClock: (offset: Int, validUntil: Instant) = (0, Instant(nanoseconds: 0))
  @exclusivity(unchecked) private var encoder = RecordEncoder(nameOfCipherSuite: \.name)
  @exclusivity(unchecked) private var batch: ByteQueue
  private var timer = Timer()

  init(log: LogWriter, recentLimit: Int, on loop: EventLoop) {
    self.loop = loop
    self.log = log
    self.recentLimit = recentLimit
    batch = ByteQueue(pool: loop.blocks)
  }

  var snapshot: Counters {
    var snapshot = counters
    snapshot.rules = tallies.mapValues(\.statistics).filter { !$1.isEmpty }
    return snapshot
  }

  /// Over all rules, those that are gone included.
  var totals: RuleStatistics {
    tallies.values.reduce(into: forgotten) { $0.add($1.statistics) }
  }

  /// Drops the statistics of rules that are gone, so that years of reloads don't pile up series.
  func forgetRules(unless isKept: (HostPattern) -> Bool) {
    for (rule, tally) in tallies where rule != "none" && rule != "deny" && HostPattern(rule).map(isKept) == false {
      forgotten.add(tally.statistics)
      tallies[rule] = nil
    }
  }

  func tally(for rule: String) -> RuleCounter {
    let tally = tallies[rule] ?? RuleCounter(rule: rule)
    tallies[rule] = tally
    return tally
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

  func finish(_ record: TaskRecord, _ ending: Termination) {
    record.task.outcome = ending.outcome
    record.task.cause = ending.cause
    record.task.end = .now
    countAndLog(&record.task, in: record.tally.take() ?? tally(for: "none"))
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

  func timerFired() {
    flushLog()
  }

  /// It changes nothing in `task`, but an object's property that is only lent gets copied, reference counts and all.
  @inline(never) private func countAndLog(_ task: inout TaskMetrics, in tally: RuleCounter) {
    tally.statistics.add(task)
    if isLogging { addToBatch(task) }
  }

  private func addToBatch(_ record: borrowing TaskMetrics) {
    if batch.isEmpty { timer.set(after: Self.batchAge, for: self, on: loop) }
    encoder.encode(record, into: &batch)
    batch.append("\n")
    if batch.count >= Self.batchSize { flushLog() }
  }
}
