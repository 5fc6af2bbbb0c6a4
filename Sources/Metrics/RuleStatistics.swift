import SallyportWire

/// Counts and durations of the tasks that one rule decided.
package struct RuleStatistics: Sendable {
  enum Phase: Int, CaseIterable {
    case dns, connect, tls, request, wait, response, total
  }

  struct Count {
    let kind: TaskMetrics.Kind
    let outcome: Outcome
    var value: Int
  }

  /// The number of tasks for each pair of kind and outcome. A rule sees few of the possible pairs, and mostly the
  /// first, so a scan beats a table.
  private(set) var counts: [Count] = []
  private(set) var durations: [Histogram] = Array(repeating: Histogram(), count: Phase.allCases.count)

  /// The times from a tunnel's ClientHello to its ServerHello.
  private(set) var tunnelHandshakes = Histogram()

  private(set) var wouldDenyCount = 0
  /// The attempts that reached their server on a new connection. `reusedConnectionCount` has those on a pooled one.
  private(set) var newConnectionCount = 0
  private(set) var reusedConnectionCount = 0
  /// The number of attempts by TLS version, in the order of `TLSVersion.allCases`.
  private(set) var versionCounts = InlineArray<5, Int>(repeating: 0)

  package init() {}

  /// The times from the end of a request to the first byte of its response.
  package var timeToFirstByte: Histogram { durations[Phase.wait.rawValue] }

  package func count(where isCounted: (Outcome) -> Bool) -> Int {
    counts.reduce(0) { $0 + (isCounted($1.outcome) ? $1.value : 0) }
  }

  package var isEmpty: Bool { counts.isEmpty }

  package mutating func add(_ task: borrowing TaskMetrics) {
    add(Count(kind: task.kind, outcome: task.outcome, value: 1))
    guard !task.isProbe else { return }
    if task.wouldDeny { wouldDenyCount += 1 }
    observe(.total, from: task.start, to: task.end)
    for index in task.transactionMetrics.indices {
      let attempt = task.transactionMetrics[index]
      let dial = attempt.connectionDates
      if attempt.isReusedConnection {
        reusedConnectionCount += 1
      } else if dial.connectEndDate != nil {
        newConnectionCount += 1
      }
      if let version = attempt.connection?.tlsVersion { versionCounts[version.rank] += 1 }
      observe(.dns, from: attempt.domainLookupStartDate, to: attempt.domainLookupEndDate)
      observe(.connect, from: dial.connectStartDate, to: dial.secureConnectionStartDate ?? dial.connectEndDate)
      observe(.tls, from: dial.secureConnectionStartDate, to: dial.secureConnectionEndDate)
      guard task.kind != .tunnel, task.kind != .udp else {
        observeHandshake(inTunnel: attempt)
        continue
      }
      observe(.request, from: attempt.requestStartDate, to: attempt.requestEndDate)
      observe(.wait, from: attempt.requestEndDate, to: attempt.responseStartDate)
      observe(.response, from: attempt.responseStartDate, to: attempt.responseEndDate)
    }
  }

  package mutating func add(_ other: RuleStatistics) {
    for count in other.counts { add(count) }
    tunnelHandshakes.add(other.tunnelHandshakes)
    wouldDenyCount += other.wouldDenyCount
    newConnectionCount += other.newConnectionCount
    reusedConnectionCount += other.reusedConnectionCount
    for rank in versionCounts.indices { versionCounts[rank] += other.versionCounts[rank] }
    for phase in durations.indices { durations[phase].add(other.durations[phase]) }
  }

  private mutating func add(_ count: Count) {
    if let index = counts.firstIndex(where: { $0.kind == count.kind && $0.outcome == count.outcome }) {
      counts[index].value += count.value
    } else {
      counts.append(count)
    }
  }

  /// Observes the duration of a tunnel's TLS handshake. The requests in a tunnel can't be seen. Its first byte is the
  /// ServerHello's, which says nothing of how long they take.
  private mutating func observeHandshake(inTunnel attempt: borrowing TransactionMetrics) {
    guard attempt.connection?.tlsVersion != nil, let start = attempt.requestEndDate,
      let end = attempt.responseStartDate,
      start <= end
    else { return }
    tunnelHandshakes.observe(end - start)
  }

  private mutating func observe(_ phase: Phase, from start: Instant?, to end: Instant?) {
    if let start, let end, start <= end { durations[phase.rawValue].observe(end - start) }
  }
}
