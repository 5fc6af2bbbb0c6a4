import Glibc
import SallyportTransport

/// Threads for jobs that block. They start with the first jobs, and nobody waits for them at the exit.
final class ThreadPool: @unchecked Sendable {
  private struct State {
    var jobs: ArraySlice<@Sendable () -> Void> = []
    var threadCount = 0
  }

  private let threadLimit: Int
  private let queueLimit: Int
  private let state = Locked(State())
  private let jobCount: UnsafeMutablePointer<sem_t> = .allocate(capacity: 1)

  init(threads: Int, queue: Int) {
    threadLimit = threads
    queueLimit = queue
    sem_init(jobCount, 0, 0)
  }

  deinit {
    sem_destroy(jobCount)
    jobCount.deallocate()
  }

  /// Queues a job, and returns false if the queue is full or no thread could be started.
  func submit(_ job: @escaping @Sendable () -> Void) -> Bool {
    state.withLock { state in
      if state.threadCount < threadLimit, (try? startThread { self.work() }) != nil { state.threadCount += 1 }
      guard state.threadCount > 0, state.jobs.count < queueLimit else { return false }
      state.jobs.append(job)
      sem_post(jobCount)
      return true
    }
  }

  private func work() {
    while true {
      guard sem_wait(jobCount) == 0 else { continue }
      let job = state.withLock { state in
        // A slice would keep what it has dropped, tickets included.
        defer { if state.jobs.isEmpty { state.jobs = [] } }
        return state.jobs.popFirst()
      }
      job?()
    }
  }
}
