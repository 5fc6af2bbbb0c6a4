import SallyportWire

/// Counts durations in fixed buckets.
struct Histogram: Sendable {
  /// Upper bounds in microseconds: from a warm request on a LAN to a tunnel that lasts an hour.
  static let bounds: [Int] = [
    100, 250, 500, 1000, 2500, 5000, 10000, 25000, 50000, 100_000, 250_000, 500_000, 1_000_000, 2_500_000, 5_000_000,
    10_000_000, 30_000_000, 60_000_000, 300_000_000, 3_600_000_000,
  ]

  /// One for each bound, and one for what lies beyond. Not cumulative.
  private(set) var counts: InlineArray<21, Int> = .init(repeating: 0)
  private(set) var sumInMicroseconds: Int = 0

  mutating func observe(_ duration: Interval) {
    let microseconds = duration.nanoseconds / 1000
    counts[Self.bounds.firstIndex { microseconds <= $0 } ?? Self.bounds.count] += 1
    sumInMicroseconds &+= microseconds
  }

  mutating func add(_ other: Histogram) {
    for index in counts.indices { counts[index] += other.counts[index] }
    sumInMicroseconds &+= other.sumInMicroseconds
  }
}
