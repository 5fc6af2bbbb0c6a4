package import SallyportTransport

/// All the workers, as the main loop sees them.
package struct Workers: Sendable {
  package let all: [Worker]
  package let mainLoop: EventLoop

  package init(all: [Worker], mainLoop: EventLoop) {
    self.all = all
    self.mainLoop = mainLoop
  }

  /// Runs `job` on every worker's own loop, and passes the results to `completion` on the main loop.
  package func query<Value: Sendable>(
    _ job: @escaping @Sendable (Worker) -> Value, completion: @escaping ([Value]) -> Void
  ) {
    queryAsync({ worker, reply in reply(job(worker)) }, completion: completion)
  }

  /// Runs a job that replies later on every worker, and passes the replies to `completion` on the main loop.
  package func queryAsync<Value: Sendable>(
    _ job: @escaping @Sendable (Worker, _ reply: @escaping @Sendable (Value) -> Void) -> Void,
    completion: @escaping ([Value]) -> Void
  ) {
    mainLoop.assertOnLoop()
    let pending = WorkerQuery(expecting: all.count) { (results: [Value]) in
      completion(results)
      // A worker writes in place to storage that nobody else holds, and that uniqueness check orders no memory. So each
      // worker keeps the results alive until the main loop has read them.
      for worker in all { worker.loop.post { withExtendedLifetime(results) {} } }
    }
    for worker in all {
      worker.loop.post { [mainLoop] in job(worker) { result in mainLoop.post { pending.add(result) } } }
    }
  }
}

/// The results of one job on all workers, gathered on the main loop.
private final class WorkerQuery<Value>: @unchecked Sendable {
  private let expectedCount: Int
  /// The completion. It is released when it is called, since a worker may be the last to hold this object.
  private var completion: (([Value]) -> Void)?
  private var results: [Value] = []

  init(expecting count: Int, completion: @escaping ([Value]) -> Void) {
    expectedCount = count
    self.completion = completion
  }

  func add(_ result: Value) {
    results.append(result)
    if results.count == expectedCount { completion.take()?(results) }
  }
}
