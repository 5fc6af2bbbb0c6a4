import SallyportConfiguration
import SallyportProxy
import SallyportRegistry
import SallyportTransport
import SallyportWire

/// What channels need done as time passes: pings, expiry and totals. It is used on the main loop.
final class ChannelMaintenance: @unchecked Sendable {
  private static let pingsAtOnce = 1024
  private static let expiriesAtOnce = 10000

  private let channelWriter: ChannelWriter
  private let workers: Workers
  private var isLooking = false
  private var runningPings = 0
  private var nextTotals: Instant = .now

  init(at channelWriter: ChannelWriter, among workers: Workers) {
    self.channelWriter = channelWriter
    self.workers = workers
  }

  /// A process that is draining starts no ping.
  func make(under settings: Configuration.Channels, pinging: Bool) {
    guard !isLooking else { return }
    isLooking = true
    let countsTotals = nextTotals <= .now
    channelWriter.registryWriter.read(for: workers.mainLoop) { [channelWriter] registry in
      let start = Instant.now
      if countsTotals {
        let totals = try registry.channelTotals()
        channelWriter.statistics.withLock { $0.totals = totals }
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
    channelWriter.write(for: workers.mainLoop) { change in
      try (
        change.removeExpiredMessages(atMost: Self.expiriesAtOnce), change.claimPings(atMost: room, interval: interval)
      )
    } completion: { [self] result in
      isLooking = false
      guard let (expired, pings) = try? result.get() else { return }
      channelWriter.statistics.withLock { $0.expired += expired }
      for ping in pings { start(ping) }
    }
  }

  private func start(_ ping: DuePing) {
    runningPings += 1
    let worker = workers.all[ping.channel % workers.all.count]
    let reply = workers.mainLoop.threadSafeCallback { [self] (verdict: Ping.Verdict) in
      runningPings -= 1
      guard verdict != .none else { return }
      let reason = if case .failed(let failure) = verdict { failure.rawValue } else { Int?.none }
      channelWriter.statistics.withLock { $0.pings[reason.map(String.init) ?? "ok", default: 0] += 1 }
      channelWriter.write(for: workers.mainLoop) {
        try $0.record(ping, failure: reason)
      } completion: { _ in
      }
    }
    worker.loop.post { Ping.start(ping, on: worker, completion: reply) }
  }
}
