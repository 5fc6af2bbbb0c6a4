import FoundationEssentials
import SallyportClient
import SallyportDeviceCore
import SallyportTransport

/// A clock that moves only when the test says so, with the timers that follow it.
@NetworkActor final class SimulatedClock: ClientClock {
  @NetworkActor private final class Timer: @NetworkActor DeviceTimer {
    private let clock: SimulatedClock

    init(on clock: SimulatedClock) {
      self.clock = clock
    }

    func start(after delay: Duration, action: @escaping () -> Void) {
      cancel()
      clock.pending.append((self, clock.now + delay, action))
    }

    func cancel() {
      clock.pending.removeAll { $0.timer === self }
    }
  }

  /// The turns of the loop that follow each timer. They are more than it takes a delayed response to reach its task, and
  /// to restart that task's timeout. All of those steps are jobs of this actor, which run in order.
  private static let turnsAfterTimer = 32

  private nonisolated let start: Date
  private nonisolated let elapsed = Locked(Duration.zero)
  private var pending: [(timer: Timer, deadline: Duration, action: () -> Void)] = []

  nonisolated init(at date: Date) {
    start = date
  }

  /// The time since the start. Unlike the difference of two dates, it is exact.
  nonisolated var now: Duration { elapsed.withLock { $0 } }
  nonisolated var date: Date { start + now / .seconds(1) }

  func makeTimer() -> any DeviceTimer { Timer(on: self) }

  func jump(by duration: Duration) {
    elapsed.withLock { $0 += max(.zero, duration) }
  }

  /// Fires the timers that are due, in the order of their deadlines.
  func fireDueTimers() async {
    while let next = pending.min(by: { $0.deadline < $1.deadline }), next.deadline <= now {
      next.timer.cancel()
      next.action()
      for _ in 0..<Self.turnsAfterTimer { await Task.yield() }
    }
  }
}
