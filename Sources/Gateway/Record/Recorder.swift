import SallyportMetrics
import SallyportPolicy
import SallyportTransport
import SallyportWire

/// Where every task of one worker ends: in the counters, among the recent records and in the log.
final class Recorder: AlarmOwner {
  private static let batchSize: Int = 64 << 10
  private static let spareLimit: Int = 1024
  private static let batchAge: Interval = .milliseconds(50)

  /// Without the rules' statistics, which are in their tallies.
  var counters: Counters = Counters()
  /// A ring, in no useful order.
  @exclusivity(unchecked) private(set) var recent: [Record] = []

  var isLogging: Bool = false

  private let loop: EventLoop
  private let log: LogWriter
  let recentLimit: Int
  private var oldestRecent: Int = 0
  /// Those that have dropped out of the ring.
  @exclusivity(unchecked) private var spares: [Record] = []
  private var tallies: [String: Tally] = [:]
  private var forgotten: RuleStatistics = RuleStatistics()
  @exclusivity(unchecked) private var ids: TaskID.Generator = TaskID.Generator()
  private var wallClock: (offset: Int, validUntil: Instant) = (0, Instant(nanoseconds: 0))
  @exclusivity(unchecked) private var encoder: RecordEncoder = RecordEncoder(nameOfCipherSuite: \.name)
  @exclusivity(unchecked) private var batch: ByteQueue
  private var alarm: Alarm = Alarm()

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

  func tally(for rule: String) -> Tally {
    let tally = tallies[rule] ?? Tally(rule: rule)
    tallies[rule] = tally
    return tally
  }

  /// In seconds since 1970, for the start of a record that is new.
  func unixTime(of instant: Instant) -> Int {
    (instant.nanoseconds + wallClock.offset) / 1_000_000_000
  }

  func newRecord(_ kind: TaskMetrics.Kind, start: Instant) -> Record {
    if start > wallClock.validUntil { wallClock = (Instant.wallClockOffset, start + .seconds(1)) }
    guard var spare = spares.popLast(), isKnownUniquelyReferenced(&spare) else {
      return Record(TaskMetrics(id: ids.next(), kind: kind, start: start, wallClockOffset: wallClock.offset))
    }
    spare.task.restart(id: ids.next(), kind: kind, start: start, wallClockOffset: wallClock.offset)
    return spare
  }

  func finish(_ record: Record, _ ending: Ending) {
    (record.task.outcome, record.task.cause, record.task.end) = (ending.outcome, ending.cause, .now)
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

  func alarmRang() {
    flushLog()
  }

  /// It changes nothing in `task`, but an object's property that is only lent gets copied, reference counts and all.
  @inline(never) private func countAndLog(_ task: inout TaskMetrics, in tally: Tally) {
    tally.statistics.add(task)
    if isLogging { addToBatch(task) }
  }

  private func addToBatch(_ record: borrowing TaskMetrics) {
    if batch.isEmpty { alarm.set(after: Self.batchAge, for: self, on: loop) }
    encoder.encode(record, into: &batch)
    batch.append("\n")
    if batch.count >= Self.batchSize { flushLog() }
  }
}
