import Glibc

/// A moment on the monotonic clock.
@usableFromInline package struct Instant: Comparable, Sendable {
  @usableFromInline package let nanoseconds: Int

  @inlinable package init(nanoseconds: Int) {
    self.nanoseconds = nanoseconds
  }

  @inlinable package static var never: Instant { Instant(nanoseconds: .max) }

  package static var now: Instant { Instant(nanoseconds: read(CLOCK_MONOTONIC)) }

  /// What to add to an instant to get nanoseconds since 1970. It changes when the system's clock is set.
  package static var wallClockOffset: Int { read(CLOCK_REALTIME) - read(CLOCK_MONOTONIC) }

  /// Whole seconds since 1970.
  package static var unixTime: Int { read(CLOCK_REALTIME) / 1_000_000_000 }

  @inlinable package static func < (left: Instant, right: Instant) -> Bool { left.nanoseconds < right.nanoseconds }

  @inlinable package static func + (instant: Instant, interval: Interval) -> Instant {
    let (sum, overflowed) = instant.nanoseconds.addingReportingOverflow(interval.nanoseconds)
    return overflowed ? .never : Instant(nanoseconds: sum)
  }

  @inlinable package static func - (later: Instant, earlier: Instant) -> Interval {
    Interval(nanoseconds: later.nanoseconds - earlier.nanoseconds)
  }

  /// Reads a clock of the system, in nanoseconds.
  private static func read(_ clock: clockid_t) -> Int {
    #if DEBUG
      if let manual = ManualClock.current { return clock == CLOCK_REALTIME ? manual.wallClock : manual.now.nanoseconds }
    #endif
    var time = timespec()
    clock_gettime(clock, &time)
    return time.tv_sec * 1_000_000_000 + time.tv_nsec
  }
}

/// A length of time in one machine word, where `Duration` would do 128-bit arithmetic for every deadline.
@usableFromInline package struct Interval: Comparable, Sendable {
  @usableFromInline package let nanoseconds: Int

  @inlinable package init(nanoseconds: Int) {
    self.nanoseconds = nanoseconds
  }

  @inlinable package static func milliseconds(_ count: Int) -> Interval { Interval(nanoseconds: count * 1_000_000) }
  @inlinable package static func seconds(_ count: Int) -> Interval { milliseconds(count * 1000) }

  package var inSeconds: Double { Double(nanoseconds / 1000) / 1e6 }

  @inlinable package static func < (left: Interval, right: Interval) -> Bool { left.nanoseconds < right.nanoseconds }
}
