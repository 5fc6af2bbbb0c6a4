/// Lets tasks wait for state that callbacks change.
@NetworkActor package final class LoopCondition {
  private var waiters: [UnsafeContinuation<Void, Never>] = []

  package nonisolated init() {}

  package func notify() {
    guard !waiters.isEmpty else { return }
    let woken = waiters
    waiters = []
    for waiter in woken { waiter.resume() }
  }

  /// Returns at a moment when the condition holds, or throws when the task is cancelled.
  package func wait(until isMet: () -> Bool) async throws(ClientError) {
    while !isMet() {
      guard !Task.isCancelled else { throw .cancelled }
      await withTaskCancellationHandler {
        await withTaskExecutorPreference(NetworkActor.executor) {
          await withUnsafeContinuation { waiter in
            // Taking the preference lets other jobs run, and one of them may have notified already.
            if isMet() || Task.isCancelled { waiter.resume() } else { waiters.append(waiter) }
          }
        }
      } onCancel: {
        Task { @NetworkActor in self.notify() }
      }
    }
  }
}

/// A result that arrives later, once.
@NetworkActor package final class Promise<Value> {
  private let changed = LoopCondition()
  private(set) var result: Result<Value, any Error>?

  package init() {}

  package func complete(_ outcome: Result<Value, any Error>) {
    guard result == nil else { return }
    result = outcome
    changed.notify()
  }

  package func value() async throws -> Value {
    try await changed.wait { result != nil }
    return try (result ?? .failure(ClientError.cancelled)).get()
  }
}
