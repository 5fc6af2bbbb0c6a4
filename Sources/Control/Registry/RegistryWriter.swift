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
  private static let queueLimit = 4096

  let health: RegistryHealth
  /// Whether other machines write to the registry too.
  let isShared: Bool
  private let loop: EventLoop
  private let registryCache: RegistryCache
  private let queued = Atomic(0)
  private let isPolling = Atomic(false)
  // These are set before the thread starts.
  private var workers: Workers?
  private var dispatcher: ChannelDispatcher?
  // These belong to the thread, once that runs.
  private let registry: Registry
  /// The actions that could not be saved and must be retried, each with its administrator.
  private var actionsToRetry: [AdminAction: String] = [:]
  /// The actions that are saved, and that the cache still treats as unsaved until their rows have been read.
  private var savedActions: Set<AdminAction> = []

  /// Opens and reads the whole registry. If a shared one is down, the cache admits nobody until it is back.
  init(
    at location: RegistryLocation, assertions: Configuration.Assertions, registryCache: RegistryCache,
    diagnostics: DiagnosticLog
  ) throws {
    loop = try EventLoop()
    registry = try Registry(at: location)
    self.registryCache = registryCache
    health = RegistryHealth(diagnostics: diagnostics)
    isShared = registry.isShared
    _ = registryCache.markStale(ifReadBefore: .never)
    do {
      _ = try refresh(under: assertions)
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
    read(for: request.loop, job, completion: request.respond(with:))
  }

  /// Runs a read, and calls `completion` on `replyLoop`.
  func read<Value: Sendable>(
    for replyLoop: EventLoop, _ job: @escaping @Sendable (Registry) throws -> Value,
    completion: @escaping (Result<Value, LocalRequestError>) -> Void
  ) {
    run(for: replyLoop, completion: completion) { (try job(self.registry), ChangeSet()) }
  }

  /// Runs a job on the writer's thread, after all earlier jobs. The queue limit does not apply, so the code that uses
  /// this must bound its own jobs.
  func onThread(_ job: @escaping @Sendable (Registry) -> Void) {
    loop.post { job(self.registry) }
  }

  /// Runs a write from a job that is already on the writer's thread, and records in `health` whether it failed.
  func monitorWrite<Value>(_ write: () throws -> Value) throws -> Value {
    try health.monitor(.write, write)
  }

  /// Runs a transaction, and sends its result as the JSON response to `request`.
  func write<Value: Encodable & Sendable>(
    respondingTo request: LocalRequest, _ job: @escaping @Sendable (RegistryTransaction) throws -> Value
  ) {
    write(for: request.loop, job, completion: request.respond(with:))
  }

  /// Runs a transaction, and calls `completion` on `replyLoop`.
  func write<Value: Sendable>(
    for replyLoop: EventLoop, _ job: @escaping @Sendable (RegistryTransaction) throws -> Value,
    completion: @escaping (Result<Value, LocalRequestError>) -> Void
  ) {
    run(for: replyLoop, completion: completion) {
      (try self.commit(job), (try? self.catchUp()) ?? ChangeSet())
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
    // An administrator's action is never refused as busy, however many devices' jobs are queued.
    run(for: request.loop, isUrgent: true, completion: request.respond(with:)) { [self] in
      do {
        let value = try commit(job)
        markSaved(actions + actions.compactMap(\.undoneRestriction))
        return (value, (try? catchUp()) ?? ChangeSet())
      } catch let error where !enforced.isEmpty {
        _ = registryCache.enforceUnsaved(enforced)
        savedActions.subtract(enforced)
        for action in enforced { actionsToRetry[action] = actor }
        throw LocalRequestError(
          503,
          "The order is in force\(isShared ? " on this node alone" : ""), and will be saved when that works, but a restart would lose it: \(error)."
        )
      }
    }
  }

  /// Reads all that was written before now into the cache, and then calls `completion` on `replyLoop`. It also does so
  /// if reading fails.
  func catchUp(for replyLoop: EventLoop, completion: @escaping () -> Void) {
    let finish: (Result<Void, LocalRequestError>) -> Void = { _ in completion() }
    run(for: replyLoop, completion: finish) { ((), try self.catchUp()) }
  }

  /// Does the periodic work: it reads what another process has written, as during an upgrade, retries unsaved actions
  /// and rotates the signing key if that is due.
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
      if let changes = try? refresh(under: assertions) { broadcast(changes) {} }
      if let channels = try? registry.changedChannels() { dispatcher?.update(after: channels, from: registry) }
    }
  }

  /// Handles another node's notice that it has written to the registry.
  private func handle(_ notice: RegistryNotice) {
    if notice.affectsCache, let changes = try? catchUp() { broadcast(changes) {} }
    dispatcher?.update(after: notice.channels, from: registry)
  }

  private func retryUnsavedActions() throws {
    guard !actionsToRetry.isEmpty else { return }
    try commit { for (action, actor) in actionsToRetry { try $0.perform(action, by: actor) } }
    markSaved(Array(actionsToRetry.keys))
  }

  private func markSaved(_ actions: [AdminAction]) {
    for action in actions { actionsToRetry[action] = nil }
    savedActions.formUnion(actions)
  }

  /// Queues a job, broadcasts the changes that it returns, and then calls `completion`.
  private func run<Value: Sendable>(
    for replyLoop: EventLoop, isUrgent: Bool = false, completion: @escaping (Result<Value, LocalRequestError>) -> Void,
    _ job: @escaping @Sendable () throws -> (Value, ChangeSet)
  ) {
    guard queued.load(ordering: .relaxed) < Self.queueLimit || isUrgent else {
      return completion(.failure(.busy))
    }
    queued.add(1, ordering: .relaxed)
    let reply = replyLoop.threadSafeCallback(completion)
    loop.post { [self] in
      queued.subtract(1, ordering: .relaxed)
      do {
        let (value, changes) = try job()
        broadcast(changes) { reply(.success(value)) }
      } catch {
        reply(.failure(LocalRequestError(ofRegistry: error)))
      }
    }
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

  private func commit<Value>(_ job: (RegistryTransaction) throws -> Value) throws -> Value {
    loop.assertOnLoop()
    return try monitorWrite { try registry.write(job) }
  }

  private func catchUp() throws -> ChangeSet {
    loop.assertOnLoop()
    let start = Instant.now
    var changes = registryCache.apply(try health.monitor(.read, registry.changes), readAt: start)
    changes.add(registryCache.clearUnsaved(savedActions))
    savedActions = []
    return changes
  }

  /// Brings the cache up to date, and makes a signing key if one is due.
  private func refresh(under settings: Configuration.Assertions) throws -> ChangeSet {
    var changes = try catchUp()
    guard settings.isRotationDue(since: registryCache.signingKeys.all.last?.signsFrom, at: Instant.unixTime) else {
      return changes
    }
    try? commit { try $0.rotateSigningKeyIfDue(under: settings) }
    changes.add((try? catchUp()) ?? ChangeSet())
    return changes
  }
}

extension LocalRequest {
  fileprivate func respond(with result: Result<some Encodable, LocalRequestError>) {
    catchingErrors { () throws(LocalRequestError) in respond(json: try result.get()) }
  }
}
