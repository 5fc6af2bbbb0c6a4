import SallyportPolicy
import SallyportProxy
import SallyportRegistry
import SallyportTransport
import SallyportWire

/// Starts the pings that are due, within the shares of their users and their servers. It is used on the main loop.
final class PingScheduler: @unchecked Sendable {
  static let concurrentPingLimit = 1024
  /// The seconds for which a ping is put off if it is over a share. Others move up in the meantime.
  private static let postponement = 5
  private static let requester: Requester = .gateway("pings")

  private let channelWriter: ChannelWriter
  private let workers: Workers
  /// The running pings. Each counts once for its user and once for its server.
  private let share: RequesterShares
  private let registryCache: RegistryCache
  private var clockWatch = ClockWatch()
  private var isClaiming = false
  private var runningPings = 0

  init(channelWriter: ChannelWriter, workers: Workers, share: RequesterShares, registryCache: RegistryCache) {
    self.channelWriter = channelWriter
    self.workers = workers
    self.share = share
    self.registryCache = registryCache
  }

  func startDuePings(interval: Int) {
    let limit = Self.concurrentPingLimit - runningPings
    guard !isClaiming, limit > 0 else { return }
    isClaiming = true
    channelWriter.write(for: workers.mainLoop, from: Self.requester) {
      try $0.claimPings(atMost: limit, interval: interval)
    } completion: { [self] result in
      isClaiming = false
      var overShare: [DuePing] = []
      for ping in (try? result.get()) ?? [] {
        if let leases = leases(for: ping) { start(ping, holding: leases) } else { overShare.append(ping) }
      }
      if !overShare.isEmpty { postpone(overShare) }
    }
  }

  /// Brings forward the pings that a clock which was ahead has put off, once it has been set right.
  func mendDatesIfClockWasSetBack(interval: Int) {
    guard clockWatch.mayHaveBeenSetBack() else { return }
    let latest = Instant.unixTime + interval + ClockWatch.tolerance
    channelWriter.registryWriter.read(for: workers.mainLoop, from: Self.requester) {
      try $0.hasPings(dueAfter: latest)
    } completion: { [self] result in
      if (try? result.get()) == true { write { try $0.advancePings(dueAfter: latest) } }
    }
  }

  private func leases(for ping: DuePing) -> [RequesterShares.Lease]? {
    let server = (try? PingAddress(ping.url).target.description) ?? ""
    guard let ofUser = share.lease(1, for: registryCache.requester(forDevice: ping.device)),
      let ofServer = share.lease(1, for: .server(server))
    else { return nil }
    return [ofUser, ofServer]
  }

  private func start(_ ping: DuePing, holding leases: [RequesterShares.Lease]) {
    runningPings += 1
    let worker = workers.all[ping.channel % workers.all.count]
    let reply = workers.mainLoop.threadSafeCallback { [self] (result: PingResult) in
      withExtendedLifetime(leases) { runningPings -= 1 }
      guard result != .inconclusive else { return }
      let reason: Int? = if case .failed(let failure) = result { failure.rawValue } else { nil }
      channelWriter.statistics.withLock { $0.pings[reason.map(String.init) ?? "ok", default: 0] += 1 }
      write { try $0.record(ping, failure: reason) }
    }
    worker.loop.post { Ping.start(ping, on: worker, completion: reply) }
  }

  private func postpone(_ pings: [DuePing]) {
    write { transaction in
      for ping in pings { try transaction.postpone(ping, by: Self.postponement) }
    }
  }

  /// Queues a job whose failure needs no handling, since each ping is due again after its interval.
  private func write(_ job: @escaping @Sendable (ChannelTransaction) throws -> Void) {
    channelWriter.write(for: workers.mainLoop, from: Self.requester, job) { _ in }
  }
}
