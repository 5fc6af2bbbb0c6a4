import SallyportTransport
package import SallyportWire

/// A timer on the client's loop, whose deadline is cheap to move.
@NetworkActor package final class LoopTimer: @NetworkActor TimerDelegate {
  private var timer = Timer()
  private var action: (() -> Void)?

  package nonisolated init() {}

  package func start(after interval: Interval, action: @escaping () -> Void) {
    self.action = action
    timer.set(after: interval, for: self, on: NetworkActor.loop)
  }

  package func cancel() {
    action = nil
    timer.cancel(on: NetworkActor.loop)
  }

  package func timerFired() {
    action.take()?()
  }
}

/// Runs `body`. When the time is up, it cancels `body` and throws `timeoutError`.
@NetworkActor package func withTimeout<Value: Sendable>(
  _ limit: Interval, throwing timeoutError: ClientError, _ body: @escaping @NetworkActor () async throws -> Value
) async throws -> Value {
  let task = Task { try await body() }
  let timer = LoopTimer()
  var hasTimedOut = false
  timer.start(after: limit) {
    hasTimedOut = true
    task.cancel()
  }
  defer { timer.cancel() }
  do {
    return try await withTaskCancellationHandler(operation: { try await task.value }, onCancel: task.cancel)
  } catch {
    throw hasTimedOut ? timeoutError : error
  }
}

extension Interval {
  /// Converts a duration, limited to a century so that no sum overflows.
  init(_ duration: Duration) {
    let (seconds, attoseconds) = max(.zero, min(duration, .seconds(100 * 365 * 86400))).components
    self.init(nanoseconds: Int(seconds) * 1_000_000_000 + Int(attoseconds / 1_000_000_000))
  }
}
