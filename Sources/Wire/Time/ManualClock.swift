#if DEBUG
  /// A clock that a test moves. While it is `current`, `Instant.now` and `Instant.unixTime` read it.
  ///
  /// It exists only in debug builds, so reading the time costs a release build nothing extra. It is current for one
  /// task or thread, so tests with clocks of their own can run side by side.
  package final class ManualClock: @unchecked Sendable {
    @TaskLocal package static var current: ManualClock?

    package private(set) var now = Instant(nanoseconds: 0) + .seconds(1000)
    private var wallClockOffset: Int

    package init(unixTime: Int) {
      wallClockOffset = Interval.seconds(unixTime).nanoseconds - now.nanoseconds
    }

    /// Nanoseconds since 1970.
    var wallClock: Int { now.nanoseconds + wallClockOffset }

    /// Moves both the monotonic clock and the wall clock forward. An instant in the past moves nothing.
    package func advance(to instant: Instant) {
      now = max(now, instant)
    }

    /// Sets the wall clock alone, as an operator or NTP does.
    package func setWallClock(unixTime: Int) {
      wallClockOffset = Interval.seconds(unixTime).nanoseconds - now.nanoseconds
    }
  }
#endif
