package import SallyportWire

/// A rate limiter that allows a burst of one second's worth. Its whole state is the time at which past use is paid off.
package struct RateMeter: Sendable {
  private static let burst: Interval = .seconds(1)

  private var paidAt = Instant(nanoseconds: 0)

  package init() {}

  package func isFullyRefilled(at now: Instant) -> Bool { paidAt <= now }

  /// Takes one unit, unless that would go beyond the burst.
  package mutating func admit(perSecond rate: Int, at now: Instant) -> Bool {
    var after = self
    guard after.charge(1, perSecond: rate, at: now) == nil else { return false }
    self = after
    return true
  }

  /// Takes units that were already used, and returns how long to wait before using more.
  package mutating func charge(_ units: Int, perSecond rate: Int, at now: Instant) -> Interval? {
    paidAt = max(paidAt, now) + Interval(nanoseconds: units * Self.burst.nanoseconds / rate)
    return paidAt > now + Self.burst ? paidAt - (now + Self.burst) : nil
  }
}
