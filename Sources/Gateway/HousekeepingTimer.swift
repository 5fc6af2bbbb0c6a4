import SallyportControl
import SallyportMetrics
import SallyportProxy
import SallyportTransport
import SallyportWire

/// The main loop's regular visit to the workers.
///
/// Each round measures their lag, has them do their periodic checks, and samples their traffic. A worker that hangs
/// stops the rounds, and with them the signs of life that a watchdog waits for.
final class HousekeepingTimer: TimerDelegate {
  private static let interval: Interval = .milliseconds(400)

  private(set) var sampler = TrafficSampler()
  private let workers: Workers
  private var afterEachRound: () -> Void = {}
  private var timer = Timer()

  init(among workers: Workers) {
    self.workers = workers
  }

  /// Starts the first round now.
  func start(afterEachRound: @escaping () -> Void) {
    self.afterEachRound = afterEachRound
    timerFired()
  }

  func timerFired() {
    let now = Instant.now
    let isSampleDue = sampler.isDue(at: now)
    workers.ask { worker in
      worker.recorder.counters.loopLag.observe(.now - now)
      worker.doHousekeeping()
      return isSampleDue ? worker.recorder.totals : nil
    } completion: { [self] (totals: [RuleStatistics?]) in
      if isSampleDue {
        sampler.sample(totals.compactMap(\.self).reduce(into: RuleStatistics()) { $0.add($1) }, at: now)
      }
      afterEachRound()
      timer.set(after: Self.interval, for: self, on: workers.mainLoop)
    }
  }
}
