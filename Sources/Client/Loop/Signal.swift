/// Lets tasks wait for state that callbacks change.
@Network package final class Signal {
  private var waiters: [CheckedContinuation<Void, Never>] = []

  package nonisolated init() {}

  package func notify() {
    let woken = waiters
    waiters = []
    for waiter in woken { waiter.resume() }
  }

  /// Returns while the condition holds, or throws when the task is cancelled.
  package func wait(until isMet: () -> Bool) async throws(ClientError) {
    while !isMet() {
      guard !Task.isCancelled else { throw .cancelled }
      await withTaskCancellationHandler {
        await withCheckedContinuation { waiters.append($0) }
      } onCancel: {
        Task { @Network in self.notify() }
      }
    }
  }
}

/// A result that arrives later, once.
@Network final class Promise<Value> {
  private let signal = Signal()
  private(set) var result: Result<Value, any Error>?

  func settle(_ outcome: Result<Value, any Error>) {
    guard result == nil else { return }
    result = outcome
    signal.notify()
  }

  func value() async throws -> Value {
    try await signal.wait { result != nil }
    return try (result ?? .failure(ClientError.cancelled)).get()
  }
}
