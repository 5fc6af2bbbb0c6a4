import SallyportTransport

/// A task's progress, and the listeners that are told when it changes. Any thread may read it or listen, and only the
/// loop changes it, so listeners get the changes in their order.
struct ProgressReporter: Sendable {
  private typealias Listener = AsyncStream<SessionTask.Progress>.Continuation

  private struct State {
    var progress = SessionTask.Progress()
    var listeners = SlotTable<Listener>()
    var hasFinished = false
  }

  private let state = Locked(State())

  var current: SessionTask.Progress { state.withLock { $0.progress } }
  /// Whether the task has ended.
  var hasFinished: Bool { state.withLock { $0.hasFinished } }

  /// Changes the progress. After `finish` it does nothing, so the last value that a listener got stays true.
  @NetworkActor func update(_ change: (inout SessionTask.Progress) -> Void) {
    let update: (progress: SessionTask.Progress, listeners: [Listener])? = state.withLock { state in
      guard !state.hasFinished else { return nil }
      let before = state.progress
      change(&state.progress)
      return state.listeners.isEmpty || state.progress == before ? nil : (state.progress, state.listeners.members)
    }
    guard let update else { return }
    // This is outside the lock, which a listener takes when it is cancelled.
    for listener in update.listeners { listener.yield(update.progress) }
  }

  /// Ends every listener's stream, after the value that it still holds.
  @NetworkActor func finish() {
    let listeners: [Listener] = state.withLock { state in
      state.hasFinished = true
      return state.listeners.isEmpty ? [] : state.listeners.members
    }
    for listener in listeners { listener.finish() }
  }

  /// Returns a stream that starts with the current value, and then holds only the newest.
  func updates() -> AsyncStream<SessionTask.Progress> {
    let (stream, listener) = AsyncStream<SessionTask.Progress>.makeStream(bufferingPolicy: .bufferingNewest(1))
    let slot: Int? = state.withLock { state in
      listener.yield(state.progress)
      return state.hasFinished ? nil : state.listeners.insert(listener)
    }
    if let slot {
      listener.onTermination = { [state] _ in _ = state.withLock { $0.listeners.remove(at: slot) } }
    } else {
      listener.finish()
    }
    return stream
  }
}
