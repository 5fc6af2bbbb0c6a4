import SallyportTransport

/// Jobs that one loop does a few at a time, between its other events.
final class DeferredJobs: @unchecked Sendable {
  private static let jobsInOneTurn = 64

  private let loop: EventLoop
  private var jobs: [(owner: AnyObject, run: () -> Void)] = []
  private var owners: Set<ObjectIdentifier> = []

  init(on loop: EventLoop) {
    self.loop = loop
  }

  /// An owner has at most one job waiting, so that no peer can add them faster than they are done.
  func add(for owner: AnyObject, _ job: @escaping () -> Void) {
    guard owners.insert(ObjectIdentifier(owner)).inserted else { return }
    if jobs.isEmpty { loop.post { self.work() } }
    jobs.append((owner, job))
  }

  private func work() {
    for _ in 0..<Self.jobsInOneTurn {
      guard let (owner, run) = jobs.popLast() else { return }
      owners.remove(ObjectIdentifier(owner))
      run()
    }
    if !jobs.isEmpty { loop.post { self.work() } }
  }
}
