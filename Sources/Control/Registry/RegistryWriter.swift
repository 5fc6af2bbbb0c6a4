import SallyportConfiguration
import SallyportProxy
import SallyportRegistry
import SallyportTransport
import SallyportWire
import Synchronization

/// Works on the registry, one job at a time on a thread of its own, and keeps the registryCache in step with it.
/// A job's caller hears back only when what it wrote is on disk and in force on every worker.
final class RegistryWriter: @unchecked Sendable {
  private static let queueLimit = 4096

  let health: RegistryHealth
  /// Whether other machines write to the registry too.
  let isShared: Bool
  private let loop: EventLoop
  private let registryCache: RegistryCache
  private let queued: Atomic<Int> = Atomic(0)
  private let isPolling: Atomic<Bool> = Atomic(false)
  // These are set before the thread starts.
  private var workers: Workers?
  private var deliveries: ChannelDispatcher?
  // These belong to the thread, once that runs.
  private let registry: Registry
  /// Orders that could not be saved, with who gave them.
  private var toRepeat: [AdminAction: String] = [:]
  /// Orders that are saved, and are held until their rows have been read.
  private var toRelease: Set<AdminAction> = []

  /// Reads the whole registry. If a shared one is away, the registryCache admits nobody until it is back.
  init(
    at location: RegistryLocation, assertions: Configuration.Assertions, registryCache: RegistryCache,
    diagnostics: DiagnosticLog
  )
    throws
  {
    loop = try EventLoop()
    registry = try Registry(at: location)
    self.registryCache = registryCache
    health = RegistryHealth(diagnostics: diagnostics)
    isShared = registry.isShared
    _ = registryCache.lapse(ifReadBefore: .never)
    do { _ = try refresh(under: assertions) } catch { if !isShared { throw error } }
  }

  func start(telling workers: Workers, and deliveries: ChannelDispatcher?) throws {
    self.workers = workers
    self.deliveries = deliveries
    try registry.newsFeed()?.follow(on: loop, with: hear)
    try startThread {
      useBatchScheduling()
      self.loop.run()
    }
  }

  func read<Answer: Encodable & Sendable>(
    answering call: LocalRequest, _ job: @escaping @Sendable (Registry) throws -> Answer
  ) {
    read(for: call.loop, job, completion: call.answer(with:))
  }

  /// `completion` is called on `caller`.
  func read<Answer: Sendable>(
    for caller: EventLoop, _ job: @escaping @Sendable (Registry) throws -> Answer,
    completion: @escaping (Result<Answer, LocalRequestError>) -> Void
  ) {
    run(for: caller, completion: completion) { (try job(self.registry), ChangeSet()) }
  }

  /// For callers that bound their own jobs. It comes after all that was asked for earlier.
  func onThread(_ job: @escaping @Sendable (Registry) -> Void) {
    loop.post { job(self.registry) }
  }

  /// For a write that a job of `onThread` makes.
  func watchingWrite<Answer>(_ write: () throws -> Answer) throws -> Answer {
    try health.watching(.write, write)
  }

  func write<Answer: Encodable & Sendable>(
    answering call: LocalRequest, _ job: @escaping @Sendable (RegistryTransaction) throws -> Answer
  ) {
    write(for: call.loop, job, completion: call.answer(with:))
  }

  /// `completion` is called on `caller`.
  func write<Answer: Sendable>(
    for caller: EventLoop, _ job: @escaping @Sendable (RegistryTransaction) throws -> Answer,
    completion: @escaping (Result<Answer, LocalRequestError>) -> Void
  ) {
    run(for: caller, completion: completion) {
      (try self.commit(job), (try? self.catchUp()) ?? ChangeSet())
    }
  }

  /// Puts the orders that shut out in force at once, and then runs `job`, which saves them all.
  func give<Answer: Encodable & Sendable>(
    _ orders: [AdminAction], answering call: LocalRequest,
    _ job: @escaping @Sendable (RegistryTransaction) throws -> Answer
  ) {
    let ((held, news), actor) = (registryCache.hold(orders), call.actor)
    announce(news) {}
    // An order is never turned away, however many devices are calling.
    run(for: call.loop, isUrgent: true, completion: call.answer(with:)) { [self] in
      do {
        let answer = try commit(job)
        noteSaved(orders + orders.compactMap(\.lifted))
        return (answer, (try? catchUp()) ?? ChangeSet())
      } catch let error where !held.isEmpty {
        _ = registryCache.hold(held)
        toRelease.subtract(held)
        for order in held { toRepeat[order] = actor }
        throw LocalRequestError(
          503,
          "The order is in force\(isShared ? " on this node alone" : ""), and will be saved when that works, but a restart would lose it: \(error)."
        )
      }
    }
  }

  /// Calls back on `caller` when the registryCache has all that was written before, or can't get it.
  func catchUp(for caller: EventLoop, completion: @escaping () -> Void) {
    let finish: (Result<Void, LocalRequestError>) -> Void = { _ in completion() }
    run(for: caller, completion: finish) { ((), try self.catchUp()) }
  }

  /// Takes in what another process has written, as during an upgrade, and does what has come due.
  func poll(under configuration: Configuration) {
    // Here, since the thread may be waiting for the database.
    if isShared, let limit = configuration.registry?.outageLimit {
      let news = registryCache.lapse(ifReadBefore: .now + .seconds(-limit))
      if !news.isEmpty { health.noteLapse() }
      announce(news) {}
    }
    guard !isPolling.exchange(true, ordering: .relaxed) else { return }
    loop.post { [self, assertions = configuration.assertions] in
      defer { isPolling.store(false, ordering: .relaxed) }
      try? repeatUnsavedOrders()
      if let news = try? refresh(under: assertions) { announce(news) {} }
      if let news = try? registry.channelNews() { deliveries?.update(after: news, from: registry) }
    }
  }

  private func hear(_ news: RegistryNotice) {
    if news.concernsRoster, let news = try? catchUp() { announce(news) {} }
    deliveries?.update(after: news.channels, from: registry)
  }

  private func repeatUnsavedOrders() throws {
    guard !toRepeat.isEmpty else { return }
    try commit { for (order, actor) in toRepeat { try $0.carryOut(order, by: actor) } }
    noteSaved(Array(toRepeat.keys))
  }

  private func noteSaved(_ orders: [AdminAction]) {
    for order in orders { toRepeat[order] = nil }
    toRelease.formUnion(orders)
  }

  private func run<Answer: Sendable>(
    for caller: EventLoop, isUrgent: Bool = false, completion: @escaping (Result<Answer, LocalRequestError>) -> Void,
    _ job: @escaping @Sendable () throws -> (Answer, ChangeSet)
  ) {
    guard queued.load(ordering: .relaxed) < Self.queueLimit || isUrgent else {
      return completion(.failure(.busy))
    }
    queued.add(1, ordering: .relaxed)
    let reply = caller.threadSafeCallback(completion)
    loop.post { [self] in
      queued.subtract(1, ordering: .relaxed)
      do {
        let (answer, news) = try job()
        announce(news) { reply(.success(answer)) }
      } catch {
        reply(.failure(LocalRequestError(ofRegistry: error)))
      }
    }
  }

  private func announce(_ news: ChangeSet, then proceed: @escaping @Sendable () -> Void) {
    guard !news.isEmpty, let workers else { return proceed() }
    workers.mainLoop.post {
      workers.ask {
        $0.apply(news)
      } completion: { _ in
        proceed()
      }
    }
  }

  private func commit<Answer>(_ job: (RegistryTransaction) throws -> Answer) throws -> Answer {
    try watchingWrite { try registry.write(job) }
  }

  private func catchUp() throws -> ChangeSet {
    let start = Instant.now
    var news = registryCache.apply(try health.watching(.read, registry.changes), readAt: start)
    news.add(registryCache.release(toRelease))
    toRelease = []
    return news
  }

  /// Catches up, and makes a signing key if one is due.
  private func refresh(under settings: Configuration.Assertions) throws -> ChangeSet {
    var news = try catchUp()
    guard settings.isRotationDue(since: registryCache.signingKeys.all.last?.signsFrom, at: Instant.unixTime) else {
      return news
    }
    try? commit { try $0.rotateSigningKeyIfDue(under: settings) }
    news.add((try? catchUp()) ?? ChangeSet())
    return news
  }
}

extension LocalRequest {
  fileprivate func answer(with result: Result<some Encodable, LocalRequestError>) {
    answerFailure { () throws(LocalRequestError) in answer(json: try result.get()) }
  }
}
