import SallyportTransport

/// A queue of jobs that one loop runs a few at a time, between its other events. Requesters take turns.
final class DeferredJobs: @unchecked Sendable {
  private static let jobsPerTurn = 64

  private let loop: EventLoop
  private let jobs = RequesterQueue<(owner: AnyObject, run: () -> Void)>()
  private var owners: Set<ObjectIdentifier> = []

  init(on loop: EventLoop) {
    self.loop = loop
  }

  /// Queues a job. An owner has at most one job waiting, so that no peer can add them faster than they are done.
  func add(for owner: AnyObject, of requester: Requester, _ job: @escaping () -> Void) {
    loop.assertOnLoop()
    guard owners.insert(ObjectIdentifier(owner)).inserted else { return }
    if jobs.isEmpty { loop.post { self.runBatch() } }
    jobs.append((owner, job), for: requester)
  }

  private func runBatch() {
    for _ in 0..<Self.jobsPerTurn {
      guard let (owner, run) = jobs.popFirst() else { return }
      owners.remove(ObjectIdentifier(owner))
      run()
    }
    if !jobs.isEmpty { loop.post { self.runBatch() } }
  }
}
