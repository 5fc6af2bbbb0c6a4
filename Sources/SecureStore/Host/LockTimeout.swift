import Glibc

/// The deadline of a wait for a lock, which another process may never release.
struct LockTimeout {
  private let deadline: ContinuousClock.Instant

  init(_ timeout: Duration) {
    deadline = .now + min(timeout, .seconds(Int32.max))
  }

  /// Sleeps briefly and returns true, or returns false if the deadline has passed. The pause is short, so that it finds
  /// the gaps between a busy holder's turns, and random, so that it doesn't fall into step with them.
  func sleepBeforeRetry() -> Bool {
    guard ContinuousClock.now < deadline else { return false }
    usleep(.random(in: 200...2000))
    return true
  }
}
