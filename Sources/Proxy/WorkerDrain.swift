import SallyportMetrics
import SallyportTransport
import SallyportWire

/// Waits until a draining worker has no connection or task left, and ends those that outlast the deadline.
final class WorkerDrain: TimerDelegate {
  private static let checkInterval: Interval = .milliseconds(20)

  private let worker: Worker
  private let deadline: Instant
  private let completion: () -> Void
  private var timer = Timer()
  private var hasEndedTasks = false

  init(of worker: Worker, until deadline: Instant, completion: @escaping () -> Void) {
    self.worker = worker
    self.deadline = deadline
    self.completion = completion
  }

  /// Completes if the worker is empty, and otherwise checks again later.
  func check() {
    let isEmpty = worker.connections.isEmpty && worker.tasks.isEmpty && worker.loop.lingeringSockets == 0
    if isEmpty || hasEndedTasks {
      worker.recorder.flushLog()
      worker.handOverHistory()
      return completion()
    }
    // Completing only at the next check leaves the loop time to tell the clients.
    if deadline <= .now {
      hasEndedTasks = true
      for task in worker.tasks.members { task.end(Termination(.shutdown)) }
    }
    timer.set(after: Self.checkInterval, for: self, on: worker.loop)
  }

  func timerFired() {
    check()
  }
}
