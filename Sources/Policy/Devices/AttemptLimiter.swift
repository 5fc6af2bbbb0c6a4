package import SallyportWire

/// A rate limiter that allows each key a number of attempts a minute, all of which may come at once.
package struct AttemptLimiter<Key: Hashable & Sendable>: Sendable {
  private static var window: Interval { .seconds(60) }
  private static var keyLimit: Int { 65536 }

  /// For each key, when all its attempts will have been forgotten.
  private var clearAt: [Key: Instant] = [:]

  package init() {}

  package func admits(_ key: Key, perMinute limit: Int, at now: Instant) -> Bool {
    max(clearAt[key] ?? now, now) + Self.cost(limit) <= now + Self.window
  }

  package mutating func count(_ key: Key, perMinute limit: Int, at now: Instant) {
    if clearAt.count >= Self.keyLimit {
      // The half with the fewest attempts is forgotten, so those who try hardest stay limited.
      let median = clearAt.values.sorted()[clearAt.count / 2]
      clearAt = clearAt.filter { $0.value > median }
    }
    clearAt[key] = max(clearAt[key] ?? now, now) + Self.cost(limit)
  }

  private static func cost(_ limit: Int) -> Interval {
    Interval(nanoseconds: window.nanoseconds / limit)
  }
}
