import SallyportConfiguration
import SallyportRegistry
import SallyportTransport
import SallyportWire

/// What channels need done as time passes: pings, expiry and totals. It is used on the main loop.
final class Rounds: @unchecked Sendable {
  private static let pingsAtOnce: Int = 1024
  private static let expiriesAtOnce: Int = 10000

  private let office: PostOffice
  private let workers: Workers
  private var isLooking: Bool = false
  private var runningPings: Int = 0
  private var nextTotals: Instant = .now

  init(at office: PostOffice, among workers: Workers) {
    (self.office, self.workers) = (office, workers)
  }

  /// A process that is draining starts no ping.
  func make(under settings: Configuration.Channels, pinging: Bool) {
    guard !isLooking else { return }
    isLooking = true
    let countsTotals = nextTotals <= .now
    office.registrar.read(for: workers.mainLoop) { [office] registry in
      let start = Instant.now
      if countsTotals {
        let totals = try registry.channelTotals()
        office.statistics.withLock { $0.totals = totals }
      }
      return (cost: .now - start, hasWork: try registry.hasChannelWork(at: Instant.unixTime))
    } completion: { [self] result in
      guard let (cost, hasWork) = try? result.get() else {
        isLooking = false
        return
      }
      // Counting reads every channel, so it gets at most a five-hundredth of the thread's time.
      if countsTotals { nextTotals = .now + Interval(nanoseconds: 500 * cost.nanoseconds) }
      guard hasWork else {
        isLooking = false
        return
      }
      work(pings: pinging ? Self.pingsAtOnce - runningPings : 0, interval: settings.pingInterval)
    }
  }

  private func work(pings room: Int, interval: Int) {
    office.write(for: workers.mainLoop) { change in
      try (
        change.removeExpiredMessages(atMost: Self.expiriesAtOnce), change.claimPings(atMost: room, interval: interval)
      )
    } completion: { [self] result in
      isLooking = false
      guard let (expired, pings) = try? result.get() else { return }
      office.statistics.withLock { $0.expired += expired }
      for ping in pings { start(ping) }
    }
  }

  private func start(_ ping: DuePing) {
    runningPings += 1
    let worker = workers.all[ping.channel % workers.all.count]
    let reply = workers.mainLoop.handOver { [self] (verdict: Ping.Verdict) in
      runningPings -= 1
      guard verdict != .none else { return }
      let reason = if case .failed(let failure) = verdict { failure.rawValue } else { Int?.none }
      office.statistics.withLock { $0.pings[reason.map(String.init) ?? "ok", default: 0] += 1 }
      office.write(for: workers.mainLoop) {
        try $0.record(ping, failure: reason)
      } completion: { _ in
      }
    }
    worker.loop.post { Ping.start(ping, on: worker, completion: reply) }
  }
}
