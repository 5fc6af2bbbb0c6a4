import SallyportControl
import SallyportMetrics
import SallyportProxy
import SallyportTransport
import SallyportWire

/// The main loop's periodic work.
///
/// Each tick measures the workers' lag, has them do their housekeeping, and samples their traffic. No tick waits for a
/// worker, so a slow one delays only its own housekeeping, and the samples.
final class HousekeepingTimer: TimerDelegate {
  private static let interval: Interval = .milliseconds(400)

  private(set) var sampler = TrafficSampler()
  private let workers: Workers
  private var onTick: () -> Void = {}
  private var onAllAnswered: () -> Void = {}
  private var timer = Timer()
  /// The indices of the workers that have a tick queued. They get no other, so that ticks don't pile up.
  private var busy: Set<Int> = []
  /// The indices of the workers that have finished a tick since `onAllAnswered` was last called.
  private var answered: Set<Int> = []
  private var isSampling = false

  init(among workers: Workers) {
    self.workers = workers
  }

  /// Runs the first tick now.
  /// - Parameters:
  ///   - onTick: Called on each tick, whatever the workers do.
  ///   - onAllAnswered: Called each time that every worker has finished another tick. A worker that hangs stops these
  ///     calls, which is how systemd's watchdog notices it.
  func start(onTick: @escaping () -> Void, onAllAnswered: @escaping () -> Void) {
    self.onTick = onTick
    self.onAllAnswered = onAllAnswered
    timerFired()
  }

  func timerFired() {
    timer.set(after: Self.interval, for: self, on: workers.mainLoop)
    let now = Instant.now
    for index in workers.all.indices where !busy.contains(index) { tickWorker(at: index, since: now) }
    if !isSampling, sampler.isDue(at: now) { sampleTraffic() }
    onTick()
  }

  private func tickWorker(at index: Int, since start: Instant) {
    busy.insert(index)
    let worker = workers.all[index]
    let reply = workers.mainLoop.threadSafeCallback(workerAnswered)
    worker.loop.post {
      worker.recorder.counters.loopLag.observe(.now - start)
      worker.doHousekeeping()
      reply(index)
    }
  }

  private func workerAnswered(at index: Int) {
    busy.remove(index)
    answered.insert(index)
    guard answered.count == workers.all.count else { return }
    answered = []
    onAllAnswered()
  }

  private func sampleTraffic() {
    isSampling = true
    workers.query { worker in
      worker.recorder.totals
    } completion: { [self] (totals: [RuleStatistics]) in
      isSampling = false
      sampler.sample(totals.reduce(into: RuleStatistics()) { $0.add($1) }, at: .now)
    }
  }
}
