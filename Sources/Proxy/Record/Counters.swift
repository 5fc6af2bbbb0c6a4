package import SallyportMetrics

/// What one worker has counted since the start.
package struct Counters: Sendable {
  package var rules: [String: RuleStatistics] = [:]
  package var handshakes: [String: Int] = [:]
  package var handshakeFailures: [String: Int] = [:]
  package var refusedConnections: [String: Int] = [:]
  package var cutConnections: [String: Int] = [:]
  /// How long a job that was posted to the loop waited for its turn.
  package var loopLag = Histogram()

  package init() {}

  package mutating func add(_ other: Counters) {
    for (rule, statistics) in other.rules { rules[rule, default: RuleStatistics()].add(statistics) }
    handshakes.merge(other.handshakes, uniquingKeysWith: +)
    handshakeFailures.merge(other.handshakeFailures, uniquingKeysWith: +)
    refusedConnections.merge(other.refusedConnections, uniquingKeysWith: +)
    cutConnections.merge(other.cutConnections, uniquingKeysWith: +)
    loopLag.add(other.loopLag)
  }
}
