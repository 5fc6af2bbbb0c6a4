import SallyportConfiguration
import SallyportProxy
import SallyportRegistry
import SallyportTransport
import SallyportWire

/// The periodic work for push channels: pings, expiry and totals. It is used on the main loop.
final class ChannelMaintenance: @unchecked Sendable {
  private static let concurrentPingLimit = 1024
  private static let expiryBatchLimit = 10000

  private let channelWriter: ChannelWriter
  private let workers: Workers
  private var isRunning = false
  private var runningPings = 0
  private var nextTotals: Instant = .now

  init(channelWriter: ChannelWriter, workers: Workers) {
    self.channelWriter = channelWriter
    self.workers = workers
  }

  /// Does what is due, unless the previous run is still going. A draining process passes false for `startsPings`.
  func run(under settings: Configuration.Channels, startsPings: Bool) {
    workers.mainLoop.assertOnLoop()
    guard !isRunning else { return }
    isRunning = true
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
        isRunning = false
        return
      }
      // Counting reads every channel, so it gets at most a five-hundredth of the thread's time.
      if countsTotals { nextTotals = .now + Interval(nanoseconds: 500 * cost.nanoseconds) }
      guard hasWork else {
        isRunning = false
        return
      }
      expireAndPing(
        pingLimit: startsPings ? Self.concurrentPingLimit - runningPings : 0, interval: settings.pingInterval)
    }
  }

  private func expireAndPing(pingLimit: Int, interval: Int) {
    channelWriter.write(for: workers.mainLoop) { transaction in
      let expired = try transaction.removeExpiredMessages(atMost: Self.expiryBatchLimit)
      return (expired, try transaction.claimPings(atMost: pingLimit, interval: interval))
    } completion: { [self] result in
      isRunning = false
      guard let (expired, pings) = try? result.get() else { return }
      channelWriter.statistics.withLock { $0.expired += expired }
      for ping in pings { start(ping) }
    }
  }

  private func start(_ ping: DuePing) {
    runningPings += 1
    let worker = workers.all[ping.channel % workers.all.count]
    let reply = workers.mainLoop.threadSafeCallback { [self] (result: PingResult) in
      runningPings -= 1
      guard result != .inconclusive else { return }
      let reason: Int? = if case .failed(let failure) = result { failure.rawValue } else { nil }
      channelWriter.statistics.withLock { $0.pings[reason.map(String.init) ?? "ok", default: 0] += 1 }
      channelWriter.write(for: workers.mainLoop) {
        try $0.record(ping, failure: reason)
      } completion: { _ in
      }
    }
    worker.loop.post { Ping.start(ping, on: worker, completion: reply) }
  }
}
