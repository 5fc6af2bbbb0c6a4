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

  /// A rule sees few of the possible pairs, and mostly the first, so a scan beats a table.
  private(set) var counts: [Count] = []
  private(set) var durations: [Histogram] = Array(repeating: Histogram(), count: Phase.allCases.count)

  package init() {}

  package var isEmpty: Bool { counts.isEmpty }

  package mutating func add(_ task: borrowing TaskMetrics) {
    add(Count(kind: task.kind, outcome: task.outcome, value: 1))
    observe(.total, from: task.start, to: task.end)
    for index in task.transactionMetrics.indices {
      let attempt = task.transactionMetrics[index]
      let dial = attempt.connectionDates
      observe(.dns, from: attempt.domainLookupStartDate, to: attempt.domainLookupEndDate)
      observe(.connect, from: dial.connectStartDate, to: dial.secureConnectionStartDate ?? dial.connectEndDate)
      observe(.tls, from: dial.secureConnectionStartDate, to: dial.secureConnectionEndDate)
      observe(.request, from: attempt.requestStartDate, to: attempt.requestEndDate)
      observe(.wait, from: attempt.requestEndDate, to: attempt.responseStartDate)
      observe(.response, from: attempt.responseStartDate, to: attempt.responseEndDate)
    }
  }

  package mutating func add(_ other: RuleStatistics) {
    for count in other.counts { add(count) }
    for phase in durations.indices { durations[phase].add(other.durations[phase]) }
  }

  private mutating func add(_ count: Count) {
    if let index = counts.firstIndex(where: { $0.kind == count.kind && $0.outcome == count.outcome }) {
      counts[index].value += count.value
    } else {
      counts.append(count)
    }
  }

  private mutating func observe(_ phase: Phase, from start: Instant?, to end: Instant?) {
    if let start, let end, start <= end { durations[phase.rawValue].observe(end - start) }
  }
}
