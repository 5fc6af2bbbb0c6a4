import SallyportConfiguration
import SallyportRegistry
import SallyportTransport
import SallyportWire
import Synchronization

/// Works on the registry, one job at a time on a thread of its own, and keeps the roster in step with it.
/// A job's caller hears back only when what it wrote is on disk and in force on every worker.
final class Registrar: @unchecked Sendable {
  private static let queueLimit: Int = 4096

  private let loop: EventLoop
  private let roster: Roster
  private let diagnostics: Diagnostics
  private let queued: Atomic<Int> = Atomic(0)
  private let isPolling: Atomic<Bool> = Atomic(false)
  private let lastWriteFailed: Atomic<Bool> = Atomic(false)
  private let lastReadFailed: Atomic<Bool> = Atomic(false)
  /// Set before the thread starts.
  private var workers: Workers?
  // These belong to the thread, once that runs.
  private let registry: Registry
  /// Orders that could not be saved, with who gave them.
  private var toRepeat: [Order: String] = [:]

  /// Reads the whole registry, so that no device is judged without it.
  init(path: String, assertions: Configuration.Assertions, roster: Roster, diagnostics: Diagnostics) throws {
    (loop, registry, self.roster, self.diagnostics) = try (EventLoop(), Registry(path: path), roster, diagnostics)
    _ = try catchUp()
    rotateSigningKeyIfDue(assertions)
    _ = try catchUp()
  }

  var isHealthy: Bool { !lastWriteFailed.load(ordering: .relaxed) && !lastReadFailed.load(ordering: .relaxed) }

  func start(telling workers: Workers) throws {
    self.workers = workers
    try startThread { self.loop.run() }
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
    try watching(lastWriteFailed, write)
  }

  func write<Answer: Encodable & Sendable>(answering call: Call, _ job: @escaping @Sendable (Change) throws -> Answer) {
    write(for: call.loop, job, completion: call.answer(with:))
  }

  /// `completion` is called on `caller`.
  func write<Answer: Sendable>(
    for caller: EventLoop, _ job: @escaping @Sendable (Change) throws -> Answer,
    completion: @escaping (Result<Answer, CallError>) -> Void
  ) {
    run(for: caller, completion: completion) { try (self.commit(job), self.catchUp()) }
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
        return try (commit(job), settle(orders + orders.compactMap(\.lifted)))
      } catch let error where !held.isEmpty {
        _ = roster.hold(held)
        for order in held { toRepeat[order] = actor }
        throw CallError(
          503, "The order is in force, and will be saved when that works, but a restart would lose it: \(error).")
      }
    }
  }

  /// Takes in what another process has written, as during an upgrade, and does what has come due.
  func poll(under assertions: Configuration.Assertions, for deliveries: Deliveries?) {
    guard !isPolling.exchange(true, ordering: .relaxed) else { return }
    loop.post { [self] in
      defer { isPolling.store(false, ordering: .relaxed) }
      rotateSigningKeyIfDue(assertions)
      let saved: Void? =
        toRepeat.isEmpty ? nil : try? commit { for (order, actor) in toRepeat { try $0.carryOut(order, by: actor) } }
      if let news = try? settle(saved == nil ? [] : Array(toRepeat.keys)) { announce(news) {} }
      if let news = try? registry.channelNews() { deliveries?.update(after: news, from: registry) }
    }
  }

  /// Catches up, after which the roster's rows speak for these orders.
  private func settle(_ orders: [Order]) throws -> Roster.News {
    var news = try catchUp()
    news.users.formUnion(roster.release(orders).users)
    for order in orders { toRepeat[order] = nil }
    return news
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
        reply(.failure(error as? CallError ?? CallError(503, "Nothing was changed: \(error).")))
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
    try watching(lastReadFailed) { try registry.changes().map(roster.apply) ?? Roster.News() }
  }

  /// Says when the database starts to fail, and not again for each job.
  private func watching<Answer>(_ hasFailed: borrowing Atomic<Bool>, _ body: () throws -> Answer) throws -> Answer {
    do {
      let answer = try body()
      hasFailed.store(false, ordering: .relaxed)
      return answer
    } catch let error as RegistryError {
      if !hasFailed.exchange(true, ordering: .relaxed) { diagnostics.say(error.description) }
      throw error
    }
  }

  private func rotateSigningKeyIfDue(_ settings: Configuration.Assertions) {
    guard settings.isRotationDue(since: roster.signingKeys.all.last?.signsFrom, at: Instant.unixTime) else { return }
    try? commit { change in
      // Another process may have got here first.
      let last = try change.lastRotation()
      guard settings.isRotationDue(since: last, at: change.time) else { return }
      _ = try change.rotateSigningKey(after: last == nil ? 0 : settings.notice, under: settings, by: "gateway")
    }
  }
}

extension CallError {
  static var busy: CallError { CallError(503, "The registry is busy.", field: ("Retry-After", "5")) }
}

extension Call {
  fileprivate func answer(with result: Result<some Encodable, CallError>) {
    answerFailure { () throws(CallError) in answer(json: try result.get()) }
  }
}
