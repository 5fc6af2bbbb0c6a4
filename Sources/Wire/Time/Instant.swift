import Glibc

/// A moment on the monotonic clock.
package struct Instant: Comparable, Sendable {
  package let nanoseconds: Int

  package init(nanoseconds: Int) {
    self.nanoseconds = nanoseconds
  }

  package static var never: Instant { Instant(nanoseconds: .max) }

  package static var now: Instant { Instant(nanoseconds: read(CLOCK_MONOTONIC)) }

  /// What to add to an instant to get nanoseconds since 1970. It changes when the system's clock is set.
  package static var wallClockOffset: Int { read(CLOCK_REALTIME) - read(CLOCK_MONOTONIC) }

  package static func < (left: Instant, right: Instant) -> Bool { left.nanoseconds < right.nanoseconds }

  package static func + (instant: Instant, interval: Interval) -> Instant {
    let (sum, overflowed) = instant.nanoseconds.addingReportingOverflow(interval.nanoseconds)
    return overflowed ? .never : Instant(nanoseconds: sum)
  }

  package static func - (later: Instant, earlier: Instant) -> Interval {
    Interval(nanoseconds: later.nanoseconds - earlier.nanoseconds)
  }

  private static func read(_ clock: clockid_t) -> Int {
    var time = timespec()
    clock_gettime(clock, &time)
    return time.tv_sec * 1_000_000_000 + time.tv_nsec
  }
}

/// A length of time in one machine word, where `Duration` would do 128-bit arithmetic for every deadline.
package struct Interval: Comparable, Sendable {
  package let nanoseconds: Int

  package init(nanoseconds: Int) {
    self.nanoseconds = nanoseconds
  }

  package static func milliseconds(_ count: Int) -> Interval { Interval(nanoseconds: count * 1_000_000) }
  package static func seconds(_ count: Int) -> Interval { milliseconds(count * 1000) }

  package static func < (left: Interval, right: Interval) -> Bool { left.nanoseconds < right.nanoseconds }
}
