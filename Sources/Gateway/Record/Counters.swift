import SallyportMetrics

/// What one worker has counted since the start.
struct Counters: Sendable {
  var rules: [String: RuleStatistics] = [:]
  var handshakes: [String: Int] = [:]
  var handshakeFailures: [String: Int] = [:]
  var refusedConnections: [String: Int] = [:]
  var cutConnections: [String: Int] = [:]
  /// How long a job that was posted to the loop waited for its turn.
  var loopLag = Histogram()

  mutating func add(_ other: Counters) {
    for (rule, statistics) in other.rules { rules[rule, default: RuleStatistics()].add(statistics) }
    handshakes.merge(other.handshakes, uniquingKeysWith: +)
    handshakeFailures.merge(other.handshakeFailures, uniquingKeysWith: +)
    refusedConnections.merge(other.refusedConnections, uniquingKeysWith: +)
    cutConnections.merge(other.cutConnections, uniquingKeysWith: +)
    loopLag.add(other.loopLag)
  }
}
