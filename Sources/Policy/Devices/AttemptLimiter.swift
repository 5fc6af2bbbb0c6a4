package import SallyportWire

/// Holds each of many parties to so many attempts a minute, all of which it may make at once.
package struct AttemptLimiter<Party: Hashable & Sendable>: Sendable {
  private static var window: Interval { .seconds(60) }
  private static var partyLimit: Int { 65536 }

  /// When each party's attempts will all have been forgotten.
  private var clearAt: [Party: Instant] = [:]

  package init() {}

  package func admits(_ party: Party, perMinute limit: Int, at now: Instant) -> Bool {
    max(clearAt[party] ?? now, now) + Self.cost(limit) <= now + Self.window
  }

  package mutating func count(_ party: Party, perMinute limit: Int, at now: Instant) {
    if clearAt.count >= Self.partyLimit {
      // The half with the fewest attempts is forgotten, so those who try hardest stay limited.
      let median = clearAt.values.sorted()[clearAt.count / 2]
      clearAt = clearAt.filter { $0.value > median }
    }
    clearAt[party] = max(clearAt[party] ?? now, now) + Self.cost(limit)
  }

  private static func cost(_ limit: Int) -> Interval {
    Interval(nanoseconds: window.nanoseconds / limit)
  }
}
