import SallyportControl
import SallyportMetrics
import SallyportProxy
import SallyportTransport
import SallyportWire

/// The main loop's periodic check of the workers.
///
/// Each tick measures their lag, has them do their housekeeping, and samples their traffic. A worker that hangs stops
/// the ticks, and with them the notifications that systemd's watchdog waits for.
final class HousekeepingTimer: TimerDelegate {
  private static let interval: Interval = .milliseconds(400)

  private(set) var sampler = TrafficSampler()
  private let workers: Workers
  private var afterEachTick: () -> Void = {}
  private var timer = Timer()

  init(among workers: Workers) {
    self.workers = workers
  }

  /// Runs the first tick now.
  func start(afterEachTick: @escaping () -> Void) {
    self.afterEachTick = afterEachTick
    timerFired()
  }

  func timerFired() {
    let now = Instant.now
    let isSampleDue = sampler.isDue(at: now)
    workers.query { worker in
      worker.recorder.counters.loopLag.observe(.now - now)
      worker.doHousekeeping()
      return isSampleDue ? worker.recorder.totals : nil
    } completion: { [self] (totals: [RuleStatistics?]) in
      if isSampleDue {
        sampler.sample(totals.compactMap(\.self).reduce(into: RuleStatistics()) { $0.add($1) }, at: now)
      }
      afterEachTick()
      timer.set(after: Self.interval, for: self, on: workers.mainLoop)
    }
  }
}
