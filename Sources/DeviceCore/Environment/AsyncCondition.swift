/// Lets tasks on a scheduler's actor wait for a change of state.
///
/// The client's `LoopCondition` does the same on its one global actor, which this module must not know.
final class AsyncCondition {
  private let scheduler: any DeviceScheduler
  private var waiters: [CheckedContinuation<Void, Never>] = []

  init(on scheduler: any DeviceScheduler) {
    self.scheduler = scheduler
  }

  func notify() {
    let woken = waiters
    waiters = []
    for waiter in woken { waiter.resume() }
  }

  /// Returns once the condition holds, or throws when the task is cancelled.
  func wait(isolation: isolated (any Actor)? = #isolation, until isMet: () -> Bool) async throws(DeviceError) {
    while !isMet() {
      guard !Task.isCancelled else { throw .cancelled }
      let wake = scheduler.makeThreadSafe(notify)
      await withTaskCancellationHandler {
        await withCheckedContinuation(isolation: isolation) { waiters.append($0) }
      } onCancel: {
        wake()
      }
    }
  }

  /// Returns once the condition holds or the time has passed, or throws when the task is cancelled.
  func wait(atMost delay: Duration, until isMet: () -> Bool) async throws(DeviceError) {
    let timer = scheduler.makeTimer()
    var hasTimedOut = false
    timer.start(after: delay) { [self] in
      hasTimedOut = true
      notify()
    }
    defer { timer.cancel() }
    try await wait { hasTimedOut || isMet() }
  }
}
