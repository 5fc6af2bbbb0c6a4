import SallyportTransport

/// Jobs that one loop does a few at a time, between its other events.
final class Backlog: @unchecked Sendable {
  private static let jobsInOneTurn: Int = 64

  private let loop: EventLoop
  private var jobs: [() -> Void] = []

  init(on loop: EventLoop) {
    self.loop = loop
  }

  func add(_ job: @escaping () -> Void) {
    if jobs.isEmpty { loop.post { self.work() } }
    jobs.append(job)
  }

  private func work() {
    for _ in 0..<Self.jobsInOneTurn { jobs.popLast()?() }
    if !jobs.isEmpty { loop.post { self.work() } }
  }
}
