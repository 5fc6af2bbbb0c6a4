import SallyportConfiguration
import SallyportProxy
import SallyportRegistry
import SallyportTransport
import SallyportWire

/// The periodic work for push channels: totals, removals and pings. It is used on the main loop.
final class ChannelMaintenance: @unchecked Sendable {
  /// Counting reads every channel, so it gets at most a five-hundredth of the thread's time, or a twentieth while the
  /// quota needs fresh figures.
  private static let countSpacing = 500
  private static let earlyCountSpacing = 20
  /// The most that a count is taken to have cost. One that took longer has waited for a lock or the network.
  private static let highestCountCost: Interval = .milliseconds(250)

  private let channelWriter: ChannelWriter
  private let pings: PingScheduler
  private let loop: EventLoop
  private var isChecking = false
  private var isRemoving = false
  /// When the last count ended and how long it took. It belongs to the registry writer's thread.
  private var lastCount: (end: Instant, cost: Interval)?

  init(channelWriter: ChannelWriter, workers: Workers, pingShare: RequesterShares, registryCache: RegistryCache) {
    self.channelWriter = channelWriter
    loop = workers.mainLoop
    pings = PingScheduler(
      channelWriter: channelWriter, workers: workers, share: pingShare, registryCache: registryCache)
  }

  /// Does what is due, unless the previous run is still going. A draining process passes false for `startsPings`.
  func run(under settings: Configuration.Channels, startsPings: Bool) {
    loop.assertOnLoop()
    pings.mendDatesIfClockWasSetBack(interval: settings.pingInterval)
    guard !isChecking else { return }
    isChecking = true
    channelWriter.registryWriter.read(for: loop, from: .gateway("maintenance")) { [self] registry in
      try countIfDue(in: registry)
      return try registry.channelWork(at: Instant.unixTime)
    } completion: { [self] result in
      isChecking = false
      guard let work = try? result.get() else { return }
      if work.hasRemovals, !isRemoving { removeBatch() }
      if work.hasPings, startsPings { pings.startDuePings(interval: settings.pingInterval) }
    }
  }

  private func countIfDue(in registry: Registry) throws {
    let quota = channelWriter.quota
    let start = Instant.now
    if let (end, cost) = lastCount {
      let spacing = quota.needsEarlyCount ? Self.earlyCountSpacing : Self.countSpacing
      guard end + Interval(nanoseconds: spacing * cost.nanoseconds) <= start else { return }
    }
    let totals = try registry.channelTotals()
    try quota.count(in: registry)
    lastCount = (.now, min(.now - start, Self.highestCountCost))
    channelWriter.statistics.withLock { statistics in
      statistics.totals = totals
      statistics.storageUsed = quota.used
    }
  }

  /// Removes closed channels and expired messages, a batch at a time until none is left. Other jobs run in between.
  private func removeBatch() {
    isRemoving = true
    channelWriter.removeAlone(for: loop) { transaction in
      (hasMoreClosed: try transaction.removeClosedChannels(), expired: try transaction.removeExpiredMessages())
    } completion: { [self] result in
      isRemoving = false
      guard let (hasMoreClosed, expired) = try? result.get() else { return }
      channelWriter.statistics.withLock { $0.expired += expired.count }
      if hasMoreClosed || !expired.isComplete { removeBatch() }
    }
  }
}
