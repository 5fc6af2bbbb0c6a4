import SallyportDeviceProtocol
package import SallyportMetrics
package import SallyportWire

/// The traffic of all workers over a few seconds, for the console's charts.
package struct TrafficSample: Encodable {
  let time: Timestamp
  let seconds: Double
  let transactions: Int
  let refused: Int
  let failed: Int
  // Percentiles of the wait for a response, in seconds.
  let p50: Double?
  let p90: Double?
  let p99: Double?
}

/// Turns the workers' running totals into the samples of the last hour.
package struct TrafficSampler {
  private static let interval: Interval = .seconds(5)
  private static let sampleLimit = 720

  package private(set) var samples: [TrafficSample] = []
  private var lastTotals = RuleStatistics()
  private var lastSampledAt: Instant = .now

  package init() {}

  package func isDue(at now: Instant) -> Bool {
    now - lastSampledAt >= Self.interval
  }

  /// Adds a sample of what has happened since the last one.
  package mutating func sample(_ totals: RuleStatistics, at now: Instant) {
    let previous = lastTotals
    func count(where isCounted: (Outcome) -> Bool) -> Int {
      totals.count(where: isCounted) - previous.count(where: isCounted)
    }
    func wait(_ fraction: Double) -> Double? {
      totals.timeToFirstByte.quantile(fraction, since: previous.timeToFirstByte)
    }
    let sample = TrafficSample(
      time: Timestamp(now), seconds: (now - lastSampledAt).inSeconds, transactions: count { _ in true },
      refused: count(where: \.isRefusal), failed: count(where: \.isServerFailure), p50: wait(0.5), p90: wait(0.9),
      p99: wait(0.99))
    samples.append(sample)
    if samples.count > Self.sampleLimit { samples.removeFirst() }
    lastTotals = totals
    lastSampledAt = now
  }
}
