import Glibc
import Synchronization

/// The short time for which a look at the key file that found no wipe stays true, so that quick steps in a row need no
/// system call. A wipe waits for that time before it returns, so whatever begins after it looks again.
struct WipeLease: ~Copyable, Sendable {
  private static let nanoseconds = 50_000

  /// The time on the monotonic clock at which the lease ends.
  private let end = Atomic(0)

  /// Returns false during the lease, and otherwise the answer of `isWiped`. A false answer starts a new lease.
  func check(_ isWiped: () throws(SecureStoreError) -> Bool) throws(SecureStoreError) -> Bool {
    // The time is taken first, so that a wipe which the look misses began within the lease or after it.
    let start = Self.now
    if start < end.load(ordering: .relaxed) { return false }
    if try isWiped() { return true }
    end.store(start + Self.nanoseconds, ordering: .relaxed)
    return false
  }

  /// Waits until every lease that has begun, in any process, has ended.
  static func waitForAll() {
    let deadline = now + nanoseconds
    while now <= deadline { usleep(useconds_t(nanoseconds / 1000)) }
  }

  private static var now: Int {
    var time = timespec()
    clock_gettime(CLOCK_MONOTONIC, &time)
    return time.tv_sec * 1_000_000_000 + time.tv_nsec
  }
}
