import SallyportConfiguration
import SallyportRegistry
import SallyportTransport
import SallyportWire
import Synchronization

/// Works on the registry, one job at a time on a thread of its own, and keeps the roster in step with it.
/// A job's caller hears back only when what it wrote is on disk and in force on every worker.
final class Registrar: @unchecked Sendable {
  private static let queueLimit: Int = 4096

  let health: RegistryHealth
  /// Whether other machines write to the registry too.
  let isShared: Bool
  private let loop: EventLoop
  private let roster: Roster
  private let queued: Atomic<Int> = Atomic(0)
  private let isPolling: Atomic<Bool> = Atomic(false)
  // These are set before the thread starts.
  private var workers: Workers?
  private var deliveries: Deliveries?
  // These belong to the thread, once that runs.
  private let registry: Registry
  /// Orders that could not be saved, with who gave them.
  private var toRepeat: [Order: String] = [:]
  /// Orders that are saved, and are held until their rows have been read.
  private var toRelease: Set<Order> = []

  /// Reads the whole registry. If a shared one is away, the roster admits nobody until it is back.
  init(at location: RegistryLocation, assertions: Configuration.Assertions, roster: Roster, diagnostics: Diagnostics)
    throws
  {
    (loop, registry, self.roster) = try (EventLoop(), Registry(at: location), roster)
    (health, isShared) = (RegistryHealth(diagnostics: diagnostics), registry.isShared)
    _ = roster.lapse(ifReadBefore: .never)
    do { _ = try refresh(under: assertions) } catch { if !isShared { throw error } }
  }

  func start(telling workers: Workers, and deliveries: Deliveries?) throws {
    (self.workers, self.deliveries) = (workers, deliveries)
    try registry.newsFeed()?.follow(on: loop, with: hear)
    try startThread {
      giveWayToOtherThreads()
      self.loop.run()
    }
  }

  func read<Answer: Encodable & Sendable>(
    answering call: Call, _ job: @escaping @Sendable (Registry) throws -> Answer
  ) {
    read(for: call.loop, job, completion: call.answer(with:))
  }

  /// `completion` is called on `caller`.
  func read<Answer: Sendable>(
    for caller: EventLoop, _ job: @escaping @Sendable (Registry) throws -> Answer,
    completion: @escaping (Result<Answer, CallError>) -> Void
  ) {
    run(for: caller, completion: completion) { (try job(self.registry), Roster.News()) }
  }

  /// For callers that bound their own jobs. It comes after all that was asked for earlier.
  func onThread(_ job: @escaping @Sendable (Registry) -> Void) {
    loop.post { job(self.registry) }
  }

  /// For a write that a job of `onThread` makes.
  func watchingWrite<Answer>(_ write: () throws -> Answer) throws -> Answer {
    try health.watching(.write, write)
  }

  func write<Answer: Encodable & Sendable>(answering call: Call, _ job: @escaping @Sendable (Change) throws -> Answer) {
    write(for: call.loop, job, completion: call.answer(with:))
  }

  /// `completion` is called on `caller`.
  func write<Answer: Sendable>(
    for caller: EventLoop, _ job: @escaping @Sendable (Change) throws -> Answer,
    completion: @escaping (Result<Answer, CallError>) -> Void
  ) {
    run(for: caller, completion: completion) { (try self.commit(job), (try? self.catchUp()) ?? Roster.News()) }
  }

  /// Puts the orders that shut out in force at once, and then runs `job`, which saves them all.
  func give<Answer: Encodable & Sendable>(
    _ orders: [Order], answering call: Call, _ job: @escaping @Sendable (Change) throws -> Answer
  ) {
    let ((held, news), actor) = (roster.hold(orders), call.actor)
    announce(news) {}
    // An order is never turned away, however many devices are calling.
    run(for: call.loop, isUrgent: true, completion: call.answer(with:)) { [self] in
      do {
        let answer = try commit(job)
        noteSaved(orders + orders.compactMap(\.lifted))
        return (answer, (try? catchUp()) ?? Roster.News())
      } catch let error where !held.isEmpty {
        _ = roster.hold(held)
        toRelease.subtract(held)
        for order in held { toRepeat[order] = actor }
        throw CallError(
          503,
          "The order is in force\(isShared ? " on this node alone" : ""), and will be saved when that works, but a restart would lose it: \(error)."
        )
      }
    }
  }

  /// Calls back on `caller` when the roster has all that was written before, or can't get it.
  func catchUp(for caller: EventLoop, completion: @escaping () -> Void) {
    let finish: (Result<Void, CallError>) -> Void = { _ in completion() }
    run(for: caller, completion: finish) { ((), try self.catchUp()) }
  }

  /// Takes in what another process has written, as during an upgrade, and does what has come due.
  func poll(under configuration: Configuration) {
    // Here, since the thread may be waiting for the database.
    if isShared, let limit = configuration.registry?.outageLimit {
      let news = roster.lapse(ifReadBefore: .now + .seconds(-limit))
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

  private func hear(_ news: RegistryNews) {
    if news.concernsRoster, let news = try? catchUp() { announce(news) {} }
    deliveries?.update(after: news.channels, from: registry)
  }

  private func repeatUnsavedOrders() throws {
    guard !toRepeat.isEmpty else { return }
    try commit { for (order, actor) in toRepeat { try $0.carryOut(order, by: actor) } }
    noteSaved(Array(toRepeat.keys))
  }

  private func noteSaved(_ orders: [Order]) {
    for order in orders { toRepeat[order] = nil }
    toRelease.formUnion(orders)
  }

  private func run<Answer: Sendable>(
    for caller: EventLoop, isUrgent: Bool = false, completion: @escaping (Result<Answer, CallError>) -> Void,
    _ job: @escaping @Sendable () throws -> (Answer, Roster.News)
  ) {
    guard queued.load(ordering: .relaxed) < Self.queueLimit || isUrgent else {
      return completion(.failure(.busy))
    }
    queued.add(1, ordering: .relaxed)
    let reply = caller.handOver(completion)
    loop.post { [self] in
      queued.subtract(1, ordering: .relaxed)
      do {
        let (answer, news) = try job()
        announce(news) { reply(.success(answer)) }
      } catch {
        reply(.failure(CallError(ofRegistry: error)))
      }
    }
  }

  private func announce(_ news: Roster.News, then proceed: @escaping @Sendable () -> Void) {
    guard !news.isEmpty, let workers else { return proceed() }
    workers.mainLoop.post {
      workers.ask {
        $0.hear(news)
      } completion: { _ in
        proceed()
      }
    }
  }

  private func commit<Answer>(_ job: (Change) throws -> Answer) throws -> Answer {
    try watchingWrite { try registry.write(job) }
  }

  private func catchUp() throws -> Roster.News {
    let start = Instant.now
    var news = roster.apply(try health.watching(.read, registry.changes), readAt: start)
    news.add(roster.release(toRelease))
    toRelease = []
    return news
  }

  /// Catches up, and makes a signing key if one is due.
  private func refresh(under settings: Configuration.Assertions) throws -> Roster.News {
    var news = try catchUp()
    guard settings.isRotationDue(since: roster.signingKeys.all.last?.signsFrom, at: Instant.unixTime) else {
      return news
    }
    try? commit { try $0.rotateSigningKeyIfDue(under: settings) }
    news.add((try? catchUp()) ?? Roster.News())
    return news
  }
}

extension Call {
  fileprivate func answer(with result: Result<some Encodable, CallError>) {
    answerFailure { () throws(CallError) in answer(json: try result.get()) }
  }
}
