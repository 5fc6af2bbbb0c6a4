package import SallyportWire

/// A histogram of durations with fixed buckets.
package struct Histogram: Sendable {
  /// The buckets' upper bounds in microseconds: from a warm request on a LAN to a tunnel that lasts an hour.
  static let bounds: [Int] = [
    100, 250, 500, 1000, 2500, 5000, 10000, 25000, 50000, 100_000, 250_000, 500_000, 1_000_000, 2_500_000, 5_000_000,
    10_000_000, 30_000_000, 60_000_000, 300_000_000, 3_600_000_000,
  ]

  /// The count of each bucket, with a last one for durations beyond every bound. The counts are not cumulative.
  private(set) var counts = InlineArray<21, Int>(repeating: 0)
  private(set) var sumInMicroseconds = 0

  package init() {}

  package mutating func observe(_ duration: Interval) {
    let microseconds = duration.nanoseconds / 1000
    counts[Self.bounds.firstIndex { microseconds <= $0 } ?? Self.bounds.count] += 1
    sumInMicroseconds &+= microseconds
  }

  package mutating func add(_ other: Histogram) {
    for index in counts.indices { counts[index] += other.counts[index] }
    sumInMicroseconds &+= other.sumInMicroseconds
  }

  /// Estimates a quantile, in seconds, of the durations observed since the snapshot `earlier`. As in Prometheus, they
  /// are taken to be spread evenly within their bucket. Returns nil if there are none.
  package func quantile(_ fraction: Double, since earlier: Histogram) -> Double? {
    let fresh = counts.indices.map { max(0, counts[$0] - earlier.counts[$0]) }
    var rank = fraction * Double(fresh.reduce(0, +))
    for (index, count) in fresh.enumerated() where count > 0 {
      guard rank <= Double(count) else {
        rank -= Double(count)
        continue
      }
      let lower = index == 0 ? 0 : Self.bounds[index - 1]
      let upper = Self.bounds[min(index, Self.bounds.count - 1)]
      return (Double(lower) + Double(upper - lower) * rank / Double(count)) / 1e6
    }
    return nil
  }
}
