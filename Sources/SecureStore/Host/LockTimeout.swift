import Glibc

/// A wait for a lock that another process may hold for good.
struct LockTimeout {
  private let deadline: ContinuousClock.Instant

  init(_ timeout: Duration) {
    deadline = .now + min(timeout, .seconds(Int32.max))
  }

  /// Sleeps for a moment, unless the time is up. The pause stays short, so that a busy rival's gaps are found, and
  /// varies, so that it doesn't fall into step with that rival.
  func pause() -> Bool {
    guard ContinuousClock.now < deadline else { return false }
    usleep(.random(in: 200...2000))
    return true
  }
}
