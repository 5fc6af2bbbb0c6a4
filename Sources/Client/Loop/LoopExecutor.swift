import Glibc
import SallyportTransport
import Synchronization

/// The executor of `NetworkActor`. It runs Swift's jobs on the loop's thread, in the order in which they came.
///
/// Most jobs come from that thread itself, as when a socket's callback resumes a task. They run at the end of the
/// loop's turn, which takes no system call. Only a job from another thread has to wake the loop.
///
/// It is a `TaskExecutor` too. Swift resumes a continuation on its own thread pool, whatever actor waits for it, unless
/// the task prefers another executor. So code that waits on the loop prefers this one for just that wait.
final class LoopExecutor: SerialExecutor, TaskExecutor, Flushable, @unchecked Sendable {
  /// The most batches of jobs that run before the loop is made to poll, so that tasks which keep resuming each other
  /// can't hold up sockets and timers.
  private static let batchLimit = 64

  let loop: EventLoop
  private let jobs = Locked<[UnownedJob]>([])
  /// The loop's thread, or zero until that has started.
  private let thread = Atomic<pthread_t>(0)

  // Only the loop's thread uses the two below.
  /// The jobs that are running. It changes places with `jobs`, so that neither needs new memory.
  private var batch: [UnownedJob] = []
  /// The batches that have run since the loop was last woken.
  private var batchCount = 0

  /// Starts a loop on a thread of its own. Both last as long as the process.
  init() throws(SystemError) {
    loop = try EventLoop()
    try startThread { [self] in
      thread.store(pthread_self(), ordering: .relaxed)
      loop.run()
    }
  }

  /// Whether the caller is on the loop's thread.
  var isOnLoop: Bool { thread.load(ordering: .relaxed) == pthread_self() }

  func enqueue(_ job: consuming ExecutorJob) {
    let job = UnownedJob(job)
    let startsBatch = jobs.withLock { jobs in
      jobs.append(job)
      return jobs.count == 1
    }
    guard startsBatch else { return }
    if isOnLoop, batchCount < Self.batchLimit {
      loop.flushAtEndOfTurn(self)
    } else {
      loop.post { [self] in
        batchCount = 0
        flush()
      }
    }
  }

  /// Runs the jobs that are waiting. Those that they add make the next batch.
  func flush() {
    batchCount += 1
    jobs.withLock { swap(&$0, &batch) }
    for job in batch { job.runSynchronously(on: asUnownedSerialExecutor()) }
    batch.removeAll(keepingCapacity: true)
  }

  /// Transport calls back from the loop and outside any job, where the runtime can't tell which actor is running.
  func checkIsolated() {}
}
