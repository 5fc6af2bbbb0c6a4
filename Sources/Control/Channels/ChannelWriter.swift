import SallyportRegistry
import SallyportTransport

/// Does all the writing for push channels, on the registryWriter's thread. What arrives during one commit goes into the next
/// together, and no caller hears back before its part is on disk.
final class ChannelWriter: @unchecked Sendable {
  private struct Job {
    /// Runs inside the transaction, and gives what to do once that has been committed.
    let work: @Sendable (ChannelTransaction) throws -> () -> Void
    let fail: @Sendable (LocalRequestError) -> Void
  }

  private struct Inbox {
    var jobs: [Job] = []
    var bytes = 0
    var isBusy = false
  }

  private static let jobLimit = 16384
  private static let byteLimit = 128 << 20

  let statistics = Locked(ChannelStatistics())
  let registryWriter: RegistryWriter
  let deliveries: ChannelDispatcher
  private let inbox = Locked(Inbox())

  init(at registryWriter: RegistryWriter) {
    self.registryWriter = registryWriter
    deliveries = ChannelDispatcher(statistics: statistics)
  }

  /// `job` refuses by what it returns: an error takes the whole transaction with it. `completion` is called on `caller`.
  func write<Answer: Sendable>(
    for caller: EventLoop, size: Int = 0, _ job: @escaping @Sendable (ChannelTransaction) throws -> Answer,
    completion: @escaping (Result<Answer, LocalRequestError>) -> Void
  ) {
    let reply = caller.threadSafeCallback(completion)
    let work: @Sendable (ChannelTransaction) throws -> () -> Void = { change in
      let answer = try job(change)
      return { reply(.success(answer)) }
    }
    let (isTaken, isFirst) = inbox.withLock { inbox in
      guard inbox.jobs.count < Self.jobLimit, inbox.bytes < Self.byteLimit else { return (false, false) }
      inbox.jobs.append(Job(work: work) { reply(.failure($0)) })
      inbox.bytes += size
      defer { inbox.isBusy = true }
      return (true, !inbox.isBusy)
    }
    guard isTaken else { return reply(.failure(.busy)) }
    if isFirst { registryWriter.onThread(commit) }
  }

  /// One transaction at a time goes through the registryWriter's queue, so an order never waits for more than one.
  private func commit(to registry: Registry) {
    let jobs = inbox.withLock { inbox in
      defer {
        inbox.jobs = []
        inbox.bytes = 0
      }
      return inbox.jobs
    }
    do {
      let (replies, change) = try registryWriter.watchingWrite {
        try registry.writeChannels { change in (try jobs.map { try $0.work(change) }, change) }
      }
      statistics.withLock { $0.commits += 1 }
      for reply in replies { reply() }
      for (channel, messages) in change.added { deliveries.update(channel, with: messages, from: registry) }
      for channel in change.altered { deliveries.update(channel, with: nil, from: registry) }
    } catch {
      for job in jobs { job.fail(LocalRequestError(ofRegistry: error)) }
    }
    let hasMore = inbox.withLock { inbox in
      inbox.isBusy = !inbox.jobs.isEmpty
      return inbox.isBusy
    }
    if hasMore { registryWriter.onThread(commit) }
  }
}
