import SallyportRegistry
import SallyportTransport

/// Does all the writing for push channels, on the registry writer's thread.
///
/// It commits in groups: the jobs that arrive during one commit share the next, and requesters take turns if there are
/// too many for one. No job completes before it is on disk.
final class ChannelWriter: @unchecked Sendable {
  private struct PendingWrite: Sendable {
    let size: Int
    /// Whether it only removes, and so may use the reserve of a full disk.
    let freesRoom: Bool
    /// Its part of `share`, which it holds until it is done.
    let lease: RequesterShares.Lease?
    /// Runs inside the transaction, and returns what to do once that has been committed.
    let work: @Sendable (ChannelTransaction) throws -> () -> Void
    let fail: @Sendable (LocalRequestError) -> Void

    init<Value: Sendable>(
      size: Int, freesRoom: Bool, lease: RequesterShares.Lease?,
      _ job: @escaping @Sendable (ChannelTransaction) throws -> Value,
      reply: @escaping @Sendable (Result<Value, LocalRequestError>) -> Void
    ) {
      self.size = size
      self.freesRoom = freesRoom
      self.lease = lease
      work = { transaction in
        let value = try job(transaction)
        return { reply(.success(value)) }
      }
      fail = { reply(.failure($0)) }
    }
  }

  private struct Inbox {
    let jobs = RequesterQueue<PendingWrite>()
    /// Whether a commit is queued or running.
    var isBusy = false
  }

  /// What a job counts for in `share` beyond its payload, for the request that waits for it.
  private static let jobOverhead = 8 << 10
  private static let jobsPerCommit = 1024
  private static let bytesPerCommit = 2 << 20
  private static let jobsPerCommitOnFullDisk = 16

  let statistics = Locked(ChannelStatistics())
  /// The bytes of the jobs that are not yet done.
  let share = RequesterShares(capacity: 128 << 20)
  let registryWriter: RegistryWriter
  let dispatcher: ChannelDispatcher
  /// The bound on all queues together. It belongs to the registry writer's thread.
  let quota: QueueQuota
  private let inbox = Locked(Inbox())

  init(at registryWriter: RegistryWriter, registryCache: RegistryCache) {
    self.registryWriter = registryWriter
    dispatcher = ChannelDispatcher(statistics: statistics)
    quota = QueueQuota { registryCache.device($0)?.device }
  }

  /// Queues a job, and calls `completion` on `replyLoop`. To refuse a request, `job` must return a value that says so,
  /// because an error that it throws fails all the jobs of the transaction.
  func write<Value: Sendable>(
    for replyLoop: EventLoop, from requester: Requester, size: Int = 0, freesRoom: Bool = false,
    _ job: @escaping @Sendable (ChannelTransaction) throws -> Value,
    completion: @escaping (Result<Value, LocalRequestError>) -> Void
  ) {
    let reply = replyLoop.threadSafeCallback(completion)
    guard let lease = share.lease(size + Self.jobOverhead, for: requester) else { return reply(.failure(.busy)) }
    let pending = PendingWrite(size: size, freesRoom: freesRoom, lease: lease, job, reply: reply)
    let isFirst = inbox.withLock { inbox in
      inbox.jobs.append(pending, for: requester)
      defer { inbox.isBusy = true }
      return !inbox.isBusy
    }
    if isFirst { scheduleCommit() }
  }

  /// Runs a job that frees room in a transaction of its own, so that it neither uses up the batch of removals that
  /// others need nor fails their jobs. The caller must bound these jobs.
  func removeAlone<Value: Sendable>(
    for replyLoop: EventLoop, _ job: @escaping @Sendable (ChannelTransaction) throws -> Value,
    completion: @escaping (Result<Value, LocalRequestError>) -> Void
  ) {
    let reply = replyLoop.threadSafeCallback(completion)
    let pending = PendingWrite(size: 0, freesRoom: true, lease: nil, job, reply: reply)
    registryWriter.onThread(for: .gateway("removal")) { self.commit([pending], to: $0) }
  }

  /// Queues the next commit. Only one is in the registry writer's queue at a time, and its size is bounded, so other
  /// jobs never wait long for it.
  private func scheduleCommit() {
    registryWriter.onThread(for: .gateway("channels")) { [self] registry in
      commit(takeBatch(), to: registry)
      let hasMore = inbox.withLock { inbox in
        inbox.isBusy = !inbox.jobs.isEmpty
        return inbox.isBusy
      }
      if hasMore { scheduleCommit() }
    }
  }

  private func takeBatch() -> [PendingWrite] {
    inbox.withLock { inbox in
      var batch: [PendingWrite] = []
      var bytes = 0
      while batch.count < Self.jobsPerCommit, bytes < Self.bytesPerCommit, let job = inbox.jobs.popFirst() {
        batch.append(job)
        bytes += job.size
      }
      return batch
    }
  }

  private func commit(_ jobs: [PendingWrite], priority: WritePriority = .ordinary, to registry: Registry) {
    do {
      let purpose: WritePriority = jobs.allSatisfy(\.freesRoom) ? .freeingRoom : .ordinary
      let (replies, transaction) = try registryWriter.health.monitorWrite(purpose) {
        try registry.writeChannels(under: quota, priority: priority) { transaction in
          (try jobs.map { try $0.work(transaction) }, transaction)
        }
      }
      statistics.withLock { statistics in
        statistics.commits += 1
        statistics.storageUsed = quota.used
      }
      for reply in replies { reply() }
      for (channel, messages) in transaction.added { dispatcher.update(channel, with: messages, from: registry) }
      for channel in transaction.changed { dispatcher.update(channel, with: nil, from: registry) }
    } catch let error as RegistryError where error.isOutOfRoom && priority == .ordinary {
      for job in jobs where !job.freesRoom { job.fail(LocalRequestError(ofRegistry: error)) }
      commitFromReserve(jobs.filter(\.freesRoom), to: registry)
    } catch {
      for job in jobs { job.fail(LocalRequestError(ofRegistry: error)) }
    }
  }

  /// Commits jobs that free room in groups small enough for the reserve.
  private func commitFromReserve(_ jobs: [PendingWrite], to registry: Registry) {
    for start in stride(from: 0, to: jobs.count, by: Self.jobsPerCommitOnFullDisk) {
      commit(Array(jobs[start...].prefix(Self.jobsPerCommitOnFullDisk)), priority: .freeingRoom, to: registry)
    }
  }
}
