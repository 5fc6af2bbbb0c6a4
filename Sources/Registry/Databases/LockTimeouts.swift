import SallyportWire

/// Remembers that a transaction has timed out on a lock. The transactions that follow try the lock without waiting, so
/// that a queue of them fails together and not one timeout after another.
struct LockTimeouts {
  /// The longest gap after which a transaction still counts as following the one that failed.
  private static let memory: Interval = .seconds(1)
  /// How soon one transaction waits again. Retries would otherwise never get a lock that others hold in turns.
  private static let longestRun: Interval = .seconds(3)

  /// When the last transaction that waited failed, and when the last of all did.
  private var failures: (first: Instant, last: Instant)?

  var mayWait: Bool { failures.map { min($0.first + Self.longestRun, $0.last + Self.memory) <= .now } ?? true }

  /// Records how a transaction ended.
  mutating func record(_ error: (any Error)?) {
    let now = Instant.now
    let first = failures.flatMap { now < $0.last + Self.memory ? $0.first : nil } ?? now
    failures = (error as? RegistryError)?.isContention == true ? (first, now) : nil
  }
}
