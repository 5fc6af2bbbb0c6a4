import SallyportMetrics
import SallyportPolicy
import SallyportTransport
import SallyportWire

/// Sums one worker's tasks for the history, and hands the sums to `UnsavedHistory` every few seconds.
///
/// A task that reaches its server costs one dictionary lookup, with no lock and no string formatting.
final class HistoryCollector {
  private static let interval: Interval = .seconds(3)
  /// The number of sums from which they are handed over early.
  private static let sumLimit = 4096

  private struct ReachedKey: Hashable {
    let identity: ObjectIdentifier
    let target: ObjectIdentifier
    let day: Int

    func hash(into hasher: inout Hasher) {
      hasher.combine(Int(bitPattern: identity) &* 31 &+ Int(bitPattern: target))
    }
  }

  /// A sum, with the two objects whose memory addresses are its key. Holding them keeps those from being reused.
  private struct ReachedSum {
    let identity: Identity
    let target: MatchedTarget
    var usage: DatedUsage
  }

  /// The rules in force, which name the servers of tasks that were refused before any rule was looked at.
  private let accessList: AccessList
  private let unsaved: UnsavedHistory
  private let loop: EventLoop
  #if !DEBUG
    @exclusivity(unchecked)
  #endif
  private var reached: [ReachedKey: ReachedSum] = [:]
  private var notReached: [HistoryKey: DatedUsage] = [:]
  private var incidents = IncidentBuffer<(record: TaskRecord, kind: Incident.Kind)>()
  private var due = Instant.now + interval

  init(for unsaved: UnsavedHistory, under accessList: AccessList, on loop: EventLoop) {
    self.accessList = accessList
    self.unsaved = unsaved
    self.loop = loop
  }

  var isDue: Bool { .now >= due }

  /// Adds a task that has reached its server, or what such a task has done since.
  func add(_ usage: DatedUsage, of identity: Identity, at target: MatchedTarget) {
    let key = ReachedKey(identity: ObjectIdentifier(identity), target: ObjectIdentifier(target), day: usage.day)
    if let index = reached.index(forKey: key) { return reached.values[index].usage.add(usage) }
    reached[key] = ReachedSum(identity: identity, target: target, usage: usage)
    if reached.count >= Self.sumLimit { handOver() }
  }

  /// Takes in a finished task that was slow, or whose outcome is not `ok`.
  @inline(never) func addUnusual(_ record: TaskRecord, endedBy termination: Termination) {
    guard record.task.kind != .push else { return }
    if record.wait == nil, !record.hasCarriedRequests { addNotReached(record.task) }
    let isExpected = record.task.kind == .udp && termination.meansNoUDP
    guard !isExpected, let kind = Self.incidentKind(of: record) else { return }
    incidents.add((record, kind), of: record.task.user)
  }

  func handOver() {
    due = .now + Self.interval
    var sums = notReached.map { (key: $0.key, usage: $0.value) }
    sums += reached.values.map { (Self.key(of: $0), $0.usage) }
    reached = [:]
    notReached = [:]
    unsaved.add(sums, incidents: incidents.takeAll().map(incident))
  }

  /// Counts a task that did not reach its server.
  private func addNotReached(_ task: borrowing TaskMetrics) {
    guard let user = task.user, let server = task.historyServer else { return }
    let rule = task.rule ?? task.request.server.flatMap { accessList.match(RequestTarget($0)).ruleLabel }
    var one = Usage()
    one.count = 1
    let usage = DatedUsage(one, at: task.unixTime(of: task.start))
    let key = HistoryKey(
      day: usage.day, user: user, device: task.device, app: task.app, server: server, rule: rule,
      outcome: task.outcome, isClientsFault: task.isProbe || task.isTerminated)
    notReached.add(usage, for: key)
    if notReached.count >= Self.sumLimit { handOver() }
  }

  private static func incidentKind(of record: TaskRecord) -> Incident.Kind? {
    guard !record.task.isProbe else { return nil }
    if record.task.outcome.isRefusal { return .refused }
    if record.task.outcome.isServerFailure || record.task.outcome == .overloaded { return .failed }
    // Its client has broken off the handshake, as one does that distrusts the termination CA.
    if record.task.isTerminated, record.task.outcome == .clientClosed, record.task.cause != nil { return .failed }
    return record.isSlow ? .slow : nil
  }

  private static func key(of sum: ReachedSum) -> HistoryKey {
    HistoryKey(
      day: sum.usage.day, user: sum.identity.user, device: sum.identity.device, app: sum.identity.app,
      server: HistoryServer(sum.target.server, isUDP: sum.target.transport == .udp), rule: sum.target.ruleLabel,
      outcome: .ok)
  }

  private func incident(of record: TaskRecord, kind: Incident.Kind) -> Incident {
    let task = record.task
    var encoder = RecordEncoder(nameOfCipherSuite: \.name)
    var json = ByteQueue(pool: loop.blocks)
    encoder.encode(task, into: &json)
    // A tunnel that was slow to open may end hours later.
    let time = task.unixTime(of: kind == .slow ? task.start : task.end)
    return Incident(
      id: task.id.description, time: time, kind: kind, user: task.user, server: task.historyServer,
      outcome: task.outcome.rawValue, wait: record.wait?.inMicroseconds, record: String(json.bytes))
  }
}

extension TaskMetrics {
  /// Converts one of the record's dates to seconds since 1970.
  @inline(__always) func unixTime(of instant: Instant) -> Int {
    (instant.nanoseconds + wallClockOffset) / 1_000_000_000
  }

  fileprivate var historyServer: HistoryServer? {
    request.server.map { HistoryServer($0, isUDP: kind == .udp) }
  }
}

extension Interval {
  var inMicroseconds: Int { nanoseconds / 1000 }
}
