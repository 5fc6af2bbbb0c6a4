import SallyportMetrics
import SallyportTransport
import SallyportWire

/// Watches a worker that takes nothing new until it has nothing left.
final class Drain: AlarmOwner {
  private static let checkInterval: Interval = .milliseconds(20)

  private let worker: Worker
  private let deadline: Instant
  private let completion: () -> Void
  private var alarm: Alarm = Alarm()
  private var hasCutOff: Bool = false

  init(of worker: Worker, until deadline: Instant, completion: @escaping () -> Void) {
    self.worker = worker
    self.deadline = deadline
    self.completion = completion
  }

  func alarmRang() {
    let isEmpty = worker.connections.isEmpty && worker.transactions.isEmpty && worker.loop.lingeringSockets == 0
    guard !isEmpty, !hasCutOff else {
      worker.recorder.flushLog()
      return completion()
    }
    // The check after this one leaves the loop time to tell the clients.
    hasCutOff = deadline <= .now
    if hasCutOff {
      for transaction in worker.transactions.members { transaction.end(Ending(.shutdown)) }
    }
    alarm.set(after: Self.checkInterval, for: self, on: worker.loop)
  }
}
