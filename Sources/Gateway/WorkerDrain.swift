import SallyportMetrics
import SallyportTransport
import SallyportWire

/// Watches a worker that takes nothing new until it has nothing left.
final class WorkerDrain: TimerDelegate {
  private static let checkInterval: Interval = .milliseconds(20)

  private let worker: Worker
  private let deadline: Instant
  private let completion: () -> Void
  private var timer = Timer()
  private var hasCutOff = false

  init(of worker: Worker, until deadline: Instant, completion: @escaping () -> Void) {
    self.worker = worker
    self.deadline = deadline
    self.completion = completion
  }

  func timerFired() {
    let isEmpty = worker.connections.isEmpty && worker.transactions.isEmpty && worker.loop.lingeringSockets == 0
    guard !isEmpty, !hasCutOff else {
      worker.recorder.flushLog()
      return completion()
    }
    // The check after this one leaves the loop time to tell the clients.
    hasCutOff = deadline <= .now
    if hasCutOff {
      for transaction in worker.transactions.members { transaction.end(Termination(.shutdown)) }
    }
    timer.set(after: Self.checkInterval, for: self, on: worker.loop)
  }
}
