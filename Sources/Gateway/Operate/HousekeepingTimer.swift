import SallyportMetrics
import SallyportTransport
import SallyportWire

/// The main loop's regular round of the workers: it measures their lag, has them end what has expired or holds
/// too much, and samples their traffic. A worker that hangs stops it, and so the signs of life for a watchdog.
final class HousekeepingTimer: TimerDelegate {
  struct Sample: Encodable {
    let time: Timestamp
    let seconds: Double
    let transactions: Int
    let refused: Int
    let failed: Int
    /// Percentiles of the wait for a response, in seconds.
    let p50: Double?
    let p90: Double?
    let p99: Double?
  }

  private static let interval: Interval = .milliseconds(400)
  private static let sampleInterval: Interval = .seconds(5)
  /// An hour's worth.
  private static let sampleLimit = 720

  private(set) var samples: [Sample] = []
  var onBeat: () -> Void = {}
  private let workers: Workers
  private var timer = Timer()
  private var last: (totals: RuleStatistics, at: Instant) = (RuleStatistics(), .now)

  init(among workers: Workers) {
    self.workers = workers
  }

  func timerFired() {
    let now = Instant.now
    let isSampleDue = now - last.at >= Self.sampleInterval
    workers.ask { worker in
      worker.recorder.counters.loopLag.observe(.now - now)
      worker.expireCredentials()
      worker.evictStalledConnections()
      return isSampleDue ? worker.recorder.totals : nil
    } completion: { [self] (totals: [RuleStatistics?]) in
      if isSampleDue { sample(totals.compactMap(\.self).reduce(into: RuleStatistics()) { $0.add($1) }, at: now) }
      onBeat()
      timer.set(after: Self.interval, for: self, on: workers.mainLoop)
    }
  }

  private func sample(_ totals: RuleStatistics, at now: Instant) {
    func count(_ isCounted: (Outcome) -> Bool) -> Int {
      totals.count(where: isCounted) - last.totals.count(where: isCounted)
    }
    func wait(_ fraction: Double) -> Double? { totals.waits.quantile(fraction, since: last.totals.waits) }
    samples.append(
      Sample(
        time: Timestamp(now), seconds: (now - last.at).inSeconds, transactions: count { _ in true },
        refused: count(\.isRefusal), failed: count(\.isServerFailure), p50: wait(0.5), p90: wait(0.9), p99: wait(0.99)))
    if samples.count > Self.sampleLimit { samples.removeFirst() }
    last = (totals, now)
  }
}
