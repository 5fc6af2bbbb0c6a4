import SallyportControl
import SallyportTransport
import SallyportWire

/// Runs jobs that may block on a file, each on a thread of its own and with a timeout. It is used on one loop.
///
/// A job that times out fails, and whatever it returns later is dropped. Its thread is interrupted until it ends. That
/// frees one which waits for a named pipe, but not one on a dead mount, so the number of threads has a limit too.
final class BlockingJobs {
  private let timeout: Interval
  private let threadLimit: Int
  private let loop: EventLoop
  /// The threads that have not ended, whether or not their jobs have timed out.
  private(set) var threadCount = 0

  init(timeout: Interval, threadLimit: Int, on loop: EventLoop) {
    self.timeout = timeout
    self.threadLimit = threadLimit
    self.loop = loop
  }

  /// Starts `job`, and calls `completion` once on the loop.
  /// - Parameters:
  ///   - name: What the job does, as the subject of a sentence in an error.
  ///   - job: The work. It must change nothing itself, since it may run on after its timeout.
  ///   - completion: The handler of its result, or of its timeout.
  func run<Value: Sendable>(
    _ name: String, _ job: @escaping @Sendable () throws -> Value,
    completion: @escaping (Result<Value, GatewayError>) -> Void
  ) {
    guard threadCount < threadLimit else {
      let cause = "\(name) was not tried, since \(threadCount) earlier attempts still wait for a file"
      return completion(.failure(GatewayError(description: cause)))
    }
    let thread = InterruptibleThread()
    let deadline = JobDeadline(of: thread, after: timeout, on: loop) { [seconds = Int(timeout.inSeconds)] in
      let cause = "\(name) timed out after \(seconds)s; a file may be a named pipe, or on a mount that does not answer"
      completion(.failure(GatewayError(description: cause)))
    }
    let finish = loop.threadSafeCallback { [self] (result: Result<Value, any Error>) in
      threadCount -= 1
      deadline.cancel()
      if !deadline.hasPassed { completion(result.mapError { GatewayError(description: "\($0)") }) }
    }
    threadCount += 1
    do {
      try thread.start { finish(Result(catching: job)) }
    } catch {
      finish(.failure(error))
    }
  }
}

/// The timeout of one job. The time for which its thread has computed is not counted, so that a very large
/// configuration still loads on a slow machine.
private final class JobDeadline: TimerDelegate {
  /// The most computing time that is left out, which ends a job that would compute for ever.
  private static let computingAllowance: Interval = .seconds(50)
  private static let interruptInterval: Interval = .milliseconds(100)

  private let thread: InterruptibleThread
  private let due: Instant
  private let loop: EventLoop
  private var onTimeout: (() -> Void)?
  private var timer = Timer()

  init(of thread: InterruptibleThread, after timeout: Interval, on loop: EventLoop, onTimeout: @escaping () -> Void) {
    self.thread = thread
    due = .now + timeout
    self.loop = loop
    self.onTimeout = onTimeout
    timer.set(after: timeout, for: self, on: loop)
  }

  var hasPassed: Bool { onTimeout == nil }

  func cancel() {
    timer.cancel(on: loop)
  }

  func timerFired() {
    let extended = due + min(thread.processorTime, Self.computingAllowance)
    guard hasPassed || extended <= .now else { return timer.set(after: extended - .now, for: self, on: loop) }
    // The thread may not be inside a system call now, or may block in another one afterwards.
    timer.set(after: Self.interruptInterval, for: self, on: loop)
    thread.interrupt()
    onTimeout.take()?()
  }
}
