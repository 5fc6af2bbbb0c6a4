import SallyportRegistry
import SallyportTransport

/// Does all the writing for push channels, on the registry writer's thread.
///
/// It commits in groups: the jobs that arrive during one commit share the next. No job completes before it is on disk.
final class ChannelWriter: @unchecked Sendable {
  private struct PendingWrite {
    /// Runs inside the transaction, and returns what to do once that has been committed.
    let work: @Sendable (ChannelTransaction) throws -> () -> Void
    let fail: @Sendable (LocalRequestError) -> Void
  }

  private struct Inbox {
    var jobs: [PendingWrite] = []
    var bytes = 0
    /// Whether a commit is queued or running.
    var isBusy = false
  }

  private static let jobLimit = 16384
  private static let byteLimit = 128 << 20

  let statistics = Locked(ChannelStatistics())
  let registryWriter: RegistryWriter
  let dispatcher: ChannelDispatcher
  private let inbox = Locked(Inbox())

  init(at registryWriter: RegistryWriter) {
    self.registryWriter = registryWriter
    dispatcher = ChannelDispatcher(statistics: statistics)
  }

  /// Queues a job, and calls `completion` on `replyLoop`. To refuse a request, `job` must return a value that says so,
  /// because an error that it throws fails all the jobs of the transaction.
  func write<Value: Sendable>(
    for replyLoop: EventLoop, size: Int = 0, _ job: @escaping @Sendable (ChannelTransaction) throws -> Value,
    completion: @escaping (Result<Value, LocalRequestError>) -> Void
  ) {
    let reply = replyLoop.threadSafeCallback(completion)
    let work: @Sendable (ChannelTransaction) throws -> () -> Void = { transaction in
      let value = try job(transaction)
      return { reply(.success(value)) }
    }
    let (isTaken, isFirst) = inbox.withLock { inbox in
      guard inbox.jobs.count < Self.jobLimit, inbox.bytes < Self.byteLimit else { return (false, false) }
      inbox.jobs.append(PendingWrite(work: work) { reply(.failure($0)) })
      inbox.bytes += size
      defer { inbox.isBusy = true }
      return (true, !inbox.isBusy)
    }
    guard isTaken else { return reply(.failure(.busy)) }
    if isFirst { registryWriter.onThread(commit) }
  }

  /// Commits all queued jobs. Only one such transaction is in the registry writer's queue at a time, so an
  /// administrator's action never waits for more than one.
  private func commit(to registry: Registry) {
    let jobs = inbox.withLock { inbox in
      defer {
        inbox.jobs = []
        inbox.bytes = 0
      }
      return inbox.jobs
    }
    do {
      let (replies, transaction) = try registryWriter.monitorWrite {
        try registry.writeChannels { transaction in (try jobs.map { try $0.work(transaction) }, transaction) }
      }
      statistics.withLock { $0.commits += 1 }
      for reply in replies { reply() }
      for (channel, messages) in transaction.added { dispatcher.update(channel, with: messages, from: registry) }
      for channel in transaction.changed { dispatcher.update(channel, with: nil, from: registry) }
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
