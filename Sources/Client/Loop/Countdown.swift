import SallyportTransport
import SallyportWire

/// A deadline on the loop that can be moved cheaply.
@Network final class Countdown: @Network TimerDelegate {
  private var timer = Timer()
  private var action: (() -> Void)?

  nonisolated init() {}

  func start(_ interval: Interval, then action: @escaping () -> Void) {
    self.action = action
    timer.set(after: interval, for: self, on: Network.loop)
  }

  func cancel() {
    action = nil
    timer.cancel(on: Network.loop)
  }

  func timerFired() {
    action.take()?()
  }
}

/// Cancels `body` when the time is up.
@Network func within<Value: Sendable>(
  _ limit: Interval, else lateness: ClientError, _ body: @escaping @Network () async throws -> Value
) async throws -> Value {
  let task = Task { try await body() }
  let countdown = Countdown()
  var isLate = false
  countdown.start(limit) {
    isLate = true
    task.cancel()
  }
  defer { countdown.cancel() }
  do {
    return try await withTaskCancellationHandler(operation: { try await task.value }, onCancel: task.cancel)
  } catch {
    throw isLate ? lateness : error
  }
}

extension Interval {
  /// At most a century, so that no sum overflows.
  init(_ duration: Duration) {
    let (seconds, attoseconds) = max(.zero, min(duration, .seconds(100 * 365 * 86400))).components
    self.init(nanoseconds: Int(seconds) * 1_000_000_000 + Int(attoseconds / 1_000_000_000))
  }
}
