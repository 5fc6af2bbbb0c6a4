/// The flag by which a cancelled task stops its work on a database's thread.
final class Cancellation: @unchecked Sendable {
  private let mutex = RecursiveMutex()
  private var flag = false

  var isCancelled: Bool { mutex.withLock { flag } }

  func cancel() {
    mutex.withLock { flag = true }
  }
}
