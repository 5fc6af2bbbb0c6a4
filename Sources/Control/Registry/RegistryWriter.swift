import SallyportConfiguration
import SallyportProxy
import SallyportRegistry
import SallyportTransport
import SallyportWire
import Synchronization

/// Runs jobs on the registry, one at a time on its own thread, and keeps the `RegistryCache` up to date.
///
/// A job completes only when what it wrote is on disk and in force on every worker.
final class RegistryWriter: @unchecked Sendable {
  /// The most connections that may wait for the cache to catch up.
  private static let catchUpLimit = 16384

  let health: RegistryHealth
  /// The places in the queue of jobs.
  let share = RequesterShares(capacity: 4096)
  /// Whether other machines write to the registry too.
  let isShared: Bool
  private let loop: EventLoop
  private let registryCache: RegistryCache
  private let queue: RegistryJobQueue
  /// The completions that wait for the next `catchUp`.
  private let catchUpWaiters = Locked<[@Sendable (()) -> Void]>([])
  private let isPolling = Atomic(false)
  // These are set before the thread starts.
  private var workers: Workers?
  private var dispatcher: ChannelDispatcher?
  // These belong to the thread, once that runs.
  private let registry: Registry
  private var clockWatch = ClockWatch()
  /// Whether there may be work for `doNextBatch`. Any write may bring some.
  private var mayHaveBatches = true
  /// Whether the job that is running is a sync's, and shuts nobody out.
  private var isBackgroundJob = false
  /// The actions that could not be saved and must be retried, each with its administrator.
  private var actionsToRetry: [AdminAction: String] = [:]
  /// The actions that are saved, and that the cache still treats as unsaved until their rows have been read.
  private var savedActions: Set<AdminAction> = []

  /// Opens and reads the whole registry. If a shared one is down, the cache admits nobody until it is back.
  init(
    at location: RegistryLocation, assertions: Configuration.Assertions, registryCache: RegistryCache,
    diagnostics: DiagnosticLog, auditLog: (any AuditLog)? = nil
  ) throws {
    loop = try EventLoop()
    queue = RegistryJobQueue(on: loop)
    registry = try Registry(at: location)
    registry.auditLog = auditLog
    try? registry.logRestore()
    self.registryCache = registryCache
    health = RegistryHealth(diagnostics: diagnostics)
    isShared = registry.isShared
    health.reserveHeld = registry.refillReserve()
    _ = registryCache.markStale(ifReadBefore: .never)
    do {
      // A small registry is migrated before the first request, and a large one does not hold up the start.
      let deadline = Instant.now + .seconds(1)
      while .now < deadline, doNextBatch() {}
      _ = try refresh(under: assertions)
      registry.logCheckpoint()
    } catch {
      if !isShared { throw error }
    }
  }

  /// Starts the thread. From then on, the workers and the dispatcher are told of changes.
  func start(workers: Workers, dispatcher: ChannelDispatcher?) throws {
    self.workers = workers
    self.dispatcher = dispatcher
    try registry.makeNoticeListener()?.follow(on: loop, with: handle)
    try startThread {
      useBatchScheduling()
      self.loop.run()
    }
  }

  /// Runs a read, and sends its result as the JSON response to `request`.
  func read<Value: Encodable & Sendable>(
    respondingTo request: LocalRequest, _ job: @escaping @Sendable (Registry) throws -> Value
  ) {
    read(for: request.loop, from: request.requester, job, completion: request.respond(with:))
  }

  /// Runs a read, and calls `completion` on `replyLoop`.
  func read<Value: Sendable>(
    for replyLoop: EventLoop, from requester: Requester = .gateway("other"),
    _ job: @escaping @Sendable (Registry) throws -> Value,
    completion: @escaping (Result<Value, LocalRequestError>) -> Void
  ) {
    run(for: replyLoop, from: requester, completion: completion) { (try self.withRegistry(job), ChangeSet()) }
  }

  /// Runs a job on the writer's thread, after the requester's earlier jobs. It is never refused, so the code that uses
  /// this must bound its own jobs.
  func onThread(for requester: Requester, _ job: @escaping @Sendable (Registry) -> Void) {
    queue.add(for: requester) { job(self.registry) }
  }

  /// Runs a transaction, and sends its result as the JSON response to `request`.
  func write<Value: Encodable & Sendable>(
    respondingTo request: LocalRequest, priority: WritePriority = .ordinary,
    _ job: @escaping @Sendable (RegistryTransaction) throws -> Value
  ) {
    write(for: request.loop, from: request.requester, priority: priority, job, completion: request.respond(with:))
  }

  /// Runs a transaction, and calls `completion` on `replyLoop`. One that shuts somebody out is urgent.
  func write<Value: Sendable>(
    for replyLoop: EventLoop, from requester: Requester = .gateway("other"), priority: WritePriority = .ordinary,
    _ job: @escaping @Sendable (RegistryTransaction) throws -> Value,
    completion: @escaping (Result<Value, LocalRequestError>) -> Void
  ) {
    run(for: replyLoop, from: requester, isUrgent: priority == .shuttingOut, completion: completion) {
      (try self.commit(priority, job), (try? self.catchUp()) ?? ChangeSet())
    }
  }

  /// Performs administrators' actions. Restrictions take effect at once, and then `job` saves all the actions.
  func perform<Value: Encodable & Sendable>(
    _ actions: [AdminAction], respondingTo request: LocalRequest,
    _ job: @escaping @Sendable (RegistryTransaction) throws -> Value
  ) {
    let actor = request.actor
    let (enforced, changes) = registryCache.enforceUnsaved(actions)
    broadcast(changes) {}
    let priority: WritePriority = actions.allSatisfy { $0.undoneRestriction == nil } ? .shuttingOut : .ordinary
    // An action that restores access is urgent too, or a later restriction could overtake it and be undone.
    run(for: request.loop, from: request.requester, isUrgent: true, completion: request.respond(with:)) { [self] in
      // An earlier action that restores the same access may have lifted these since they were queued.
      savedActions.subtract(enforced)
      broadcast(registryCache.enforceUnsaved(enforced).changes) {}
      do {
        let value = try commit(priority, job)
        markSaved(actions + actions.compactMap(\.undoneRestriction))
        return (value, (try? catchUp()) ?? ChangeSet())
      } catch let error where !enforced.isEmpty {
        for action in enforced { actionsToRetry[action] = actor }
        registry.logAtCurrentRevision(enforced.map { $0.unsavedAuditLine(by: actor) })
        throw LocalRequestError(
          503,
          "The order is in force\(isShared ? " on this node alone" : ""), and will be saved when that works, but a restart would lose it: \(error)."
        )
      }
    }
  }

  /// Reads all that was written before now into the cache, and then calls `completion` on `replyLoop`. It also does so
  /// if reading fails. All callers share one job, so none can crowd out another.
  func catchUp(for replyLoop: EventLoop, completion: @escaping () -> Void) {
    let reply = replyLoop.threadSafeCallback { (_: ()) in completion() }
    let earlier = catchUpWaiters.withLock { waiters in
      defer { if waiters.count < Self.catchUpLimit { waiters.append(reply) } }
      return waiters.count
    }
    guard earlier < Self.catchUpLimit else { return reply(()) }
    guard earlier == 0 else { return }
    queue.add(for: .gateway("catch-up")) { [self] in
      let replies = catchUpWaiters.withLock { waiters in
        defer { waiters = [] }
        return waiters
      }
      broadcast((try? catchUp()) ?? ChangeSet()) { for reply in replies { reply(()) } }
    }
  }

  /// Does the periodic work: it reads what another process has written, as during an upgrade, retries unsaved actions,
  /// refills the disk reserve and rotates the signing key if that is due.
  func poll(under configuration: Configuration) {
    // This check runs on the main loop, since the writer's thread may be waiting for the database.
    if isShared, let limit = configuration.registry?.outageLimit {
      let changes = registryCache.markStale(ifReadBefore: .now + .seconds(-limit))
      if !changes.isEmpty { health.logStaleCache() }
      broadcast(changes) {}
    }
    guard !isPolling.exchange(true, ordering: .relaxed) else { return }
    loop.post { [self, assertions = configuration.assertions] in
      defer { isPolling.store(false, ordering: .relaxed) }
      try? retryUnsavedActions()
      health.reserveHeld = registry.refillReserve()
      if let changes = try? refresh(under: assertions) { broadcast(changes) {} }
      registry.logCheckpoint()
      if let channels = try? registry.changedChannels() { dispatcher?.update(after: channels, from: registry) }
    }
  }

  /// Tells the audit log how far the registry has got, before the process ends.
  func logFinalCheckpoint(for replyLoop: EventLoop, completion: @escaping () -> Void) {
    let reply = replyLoop.threadSafeCallback { (_: ()) in completion() }
    queue.addUrgent { [self] in
      registry.logCheckpoint(isFinal: true)
      reply(())
    }
  }

  /// Handles another node's notice that it has written to the registry.
  private func handle(_ notice: RegistryNotice) {
    if notice.affectsCache, let changes = try? catchUp() { broadcast(changes) {} }
    dispatcher?.update(after: notice.channels, from: registry)
  }

  private func retryUnsavedActions() throws {
    guard !actionsToRetry.isEmpty else { return }
    try commit(.shuttingOut) { for (action, actor) in actionsToRetry { try $0.perform(action, by: actor) } }
    markSaved(Array(actionsToRetry.keys))
  }

  private func markSaved(_ actions: [AdminAction]) {
    for action in actions { actionsToRetry[action] = nil }
    savedActions.formUnion(actions)
  }

  /// Queues a job, broadcasts the changes that it returns, and then calls `completion`. An urgent job is never refused,
  /// and goes ahead of all that are not.
  private func run<Value: Sendable>(
    for replyLoop: EventLoop, from requester: Requester, isUrgent: Bool = false,
    completion: @escaping (Result<Value, LocalRequestError>) -> Void,
    _ job: @escaping @Sendable () throws -> (Value, ChangeSet)
  ) {
    guard let place = isUrgent ? share.charge(1, to: requester) : share.lease(1, for: requester) else {
      return completion(.failure(.busy))
    }
    let reply = replyLoop.threadSafeCallback(completion)
    let work: RegistryJobQueue.Job = { [self] in
      isBackgroundJob = requester == .sync && !isUrgent
      defer { withExtendedLifetime(place) { isBackgroundJob = false } }
      do {
        let (value, changes) = try job()
        broadcast(changes) { reply(.success(value)) }
      } catch {
        reply(.failure(LocalRequestError(ofRegistry: error)))
      }
    }
    if isUrgent { queue.addUrgent(work) } else { queue.add(for: requester, work) }
  }

  /// Applies changes on every worker, and then proceeds.
  private func broadcast(_ changes: ChangeSet, then proceed: @escaping @Sendable () -> Void) {
    guard !changes.isEmpty, let workers else { return proceed() }
    workers.mainLoop.post {
      workers.query {
        $0.apply(changes)
      } completion: { _ in
        proceed()
      }
    }
  }

  private func withRegistry<Value>(_ body: (Registry) throws -> Value) throws -> Value {
    loop.assertOnLoop()
    return try isBackgroundJob ? withLowPriority { try body(registry) } : body(registry)
  }

  private func commit<Value>(_ priority: WritePriority, _ job: (RegistryTransaction) throws -> Value) throws -> Value {
    try health.monitorWrite(priority) { try withRegistry { try $0.write(priority: priority, job) } }
  }

  private func catchUp() throws -> ChangeSet {
    let start = Instant.now
    let rows = try health.monitorRead { try withRegistry { try $0.changes() } }
    if rows != nil { mayHaveBatches = true }
    var changes = registryCache.apply(rows, readAt: start)
    changes.add(registryCache.clearUnsaved(savedActions))
    savedActions = []
    return changes
  }

  /// Does one batch of what is too much for one transaction, and returns whether it did: a change to a large group, or
  /// the migration to users. After a failure, the next poll tries again.
  private func doNextBatch() -> Bool {
    guard mayHaveBatches else { return false }
    do {
      if try registry.hasStaleUsers() {
        try commit(.ordinary) { try $0.refreshStaleUsers() }
        return true
      }
      let migration = try registry.userMigrationState()
      if migration == .due { try commit(.ordinary) { try $0.migrateUsers() } }
      mayHaveBatches = migration != .done
      return migration == .due
    } catch {
      return false
    }
  }

  /// Brings the cache up to date, and does the writes that are due: a batch, end dates and a new signing key.
  private func refresh(under settings: Configuration.Assertions) throws -> ChangeSet {
    var changes = try catchUp()
    let now = Instant.unixTime
    let distrustsDates = clockWatch.mayHaveBeenSetBack()
    var hasWritten = doNextBatch()
    if (try? registry.hasDueEnds(at: now, distrustingDates: distrustsDates)) == true {
      try? commit(.shuttingOut) { try $0.applyDueEnds(distrustingDates: distrustsDates) }
      hasWritten = true
    }
    let last = registryCache.signingKeys.all.last?.signsFrom
    if settings.isRotationDue(since: last, at: now, distrustingDate: distrustsDates) {
      try? commit(.ordinary) { try $0.rotateSigningKeyIfDue(under: settings, distrustingDate: distrustsDates) }
      hasWritten = true
    }
    if hasWritten { changes.add((try? catchUp()) ?? ChangeSet()) }
    return changes
  }
}

extension LocalRequest {
  fileprivate func respond(with result: Result<some Encodable, LocalRequestError>) {
    catchingErrors { () throws(LocalRequestError) in respond(json: try result.get()) }
  }
}
