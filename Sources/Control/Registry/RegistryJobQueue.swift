import SallyportTransport

/// The jobs that wait for the registry writer's thread. Urgent ones run first, in their order. The rest take turns by
/// requester.
final class RegistryJobQueue: Sendable {
  typealias Job = @Sendable () -> Void

  private struct Waiting {
    let urgent = LinkedList<Job>()
    let others = RequesterQueue<Job>()
    /// Whether a call of `runNext` is posted or running.
    var isScheduled = false
  }

  private let loop: EventLoop
  private let waiting = Locked(Waiting())

  init(on loop: EventLoop) {
    self.loop = loop
  }

  func add(for requester: Requester, _ job: @escaping Job) {
    update { $0.others.append(job, for: requester) }
  }

  func addUrgent(_ job: @escaping Job) {
    update { $0.urgent.append(job) }
  }

  /// Changes the queue, and posts one call of `runNext` if there is a job for it. Only one is posted at a time, so
  /// whatever else is posted to the loop waits for one job at most.
  private func update(_ change: (inout Waiting) -> Void) {
    let isDue = waiting.withLock { waiting in
      change(&waiting)
      guard !waiting.isScheduled, !(waiting.urgent.isEmpty && waiting.others.isEmpty) else { return false }
      waiting.isScheduled = true
      return true
    }
    if isDue { loop.post { self.runNext() } }
  }

  private func runNext() {
    let job = waiting.withLock { $0.urgent.popFirst() ?? $0.others.popFirst() }
    job?()
    update { $0.isScheduled = false }
  }
}
