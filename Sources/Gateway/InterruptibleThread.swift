import Glibc
import SallyportTransport
import SallyportWire

/// A thread whose blocking system calls another thread can make fail with EINTR.
final class InterruptibleThread: Sendable {
  /// The signal that interrupts. Its default is to be ignored, and nothing else here uses it. Its handler does nothing,
  /// and has no SA_RESTART.
  private static let signalNumber: Int32 = {
    var action = sigaction()
    action.__sigaction_handler.sa_handler = { _ in }
    sigaction(SIGURG, &action, nil)
    return SIGURG
  }()

  /// The thread, for as long as its body runs. The lock keeps it from ending while its id is in use.
  private let running = Locked<pthread_t?>(nil)

  func start(_ body: @escaping @Sendable () -> Void) throws(SystemError) {
    try startThread { [running] in
      running.withLock { $0 = pthread_self() }
      body()
      running.withLock { $0 = nil }
    }
  }

  /// The processor time that it has used, or zero if it is not running.
  var processorTime: Interval {
    running.withLock { thread in
      var clock = clockid_t()
      var time = timespec()
      if let thread, pthread_getcpuclockid(thread, &clock) == 0 { clock_gettime(clock, &time) }
      return Interval(nanoseconds: time.tv_sec * 1_000_000_000 + time.tv_nsec)
    }
  }

  func interrupt() {
    running.withLock { thread in
      if let thread { pthread_kill(thread, Self.signalNumber) }
    }
  }
}
