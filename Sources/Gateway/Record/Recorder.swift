import SallyportMetrics
import SallyportTransport
import SallyportWire

/// What one worker has counted since the start.
struct Counters: Sendable {
  var rules: [String: RuleStatistics] = [:]
  var handshakeFailures: [String: Int] = [:]
  var refusedConnections: [String: Int] = [:]

  mutating func add(_ other: Counters) {
    for (rule, statistics) in other.rules { rules[rule, default: RuleStatistics()].add(statistics) }
    handshakeFailures.merge(other.handshakeFailures, uniquingKeysWith: +)
    refusedConnections.merge(other.refusedConnections, uniquingKeysWith: +)
  }
}

/// Where every task of one worker ends: in the counters, among the recent records and in the log.
final class Recorder: AlarmOwner {
  private static let batchSize: Int = 64 << 10
  private static let batchAge: Interval = .milliseconds(50)

  @exclusivity(unchecked) var counters: Counters = Counters()
  /// A ring, in no useful order.
  @exclusivity(unchecked) private(set) var recent: [TaskMetrics] = []

  private let loop: EventLoop
  private let log: LogWriter?
  private let recentLimit: Int
  private var oldestRecent: Int = 0
  private var ids: TaskID.Generator = TaskID.Generator()
  private var wallClock: (offset: Int, validUntil: Instant) = (0, Instant(nanoseconds: 0))
  private var encoder: RecordEncoder = RecordEncoder()
  private var batch: ByteQueue
  private var alarm: Alarm = Alarm()

  init(log: LogWriter?, recentLimit: Int, on loop: EventLoop) {
    self.loop = loop
    self.log = log
    self.recentLimit = recentLimit
    batch = ByteQueue(pool: loop.blocks)
  }

  func newRecord(_ kind: TaskMetrics.Kind, start: Instant) -> TaskMetrics {
    if start > wallClock.validUntil { wallClock = (Instant.wallClockOffset, start + .seconds(1)) }
    return TaskMetrics(id: ids.next(), kind: kind, start: start, wallClockOffset: wallClock.offset)
  }

  func newID() -> TaskID {
    ids.next()
  }

  func finish(_ record: consuming TaskMetrics, _ ending: Ending) {
    (record.outcome, record.cause, record.end) = (ending.outcome, ending.cause, .now)
    counters.rules[record.rule ?? "none", default: RuleStatistics()].add(record)
    if log != nil { addToBatch(record) }
    if recent.count < recentLimit {
      recent.append(record)
    } else {
      recent[oldestRecent] = record
      oldestRecent = oldestRecent + 1 == recentLimit ? 0 : oldestRecent + 1
    }
  }

  func flushLog() {
    if !batch.isEmpty { log?.write(Array(batch.bytes)) }
    batch.removeAll()
  }

  func alarmRang() {
    flushLog()
  }

  private func addToBatch(_ record: borrowing TaskMetrics) {
    if batch.isEmpty { alarm.set(after: Self.batchAge, for: self, on: loop) }
    encoder.encode(record, into: &batch)
    batch.append("\n")
    if batch.count >= Self.batchSize { flushLog() }
  }
}
