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
  // These belong to the thread, once that runs.
  private let registry: Registry
  private var workers: Workers?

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
    run(for: call.loop, completion: call.answer(with:)) { (try job(self.registry), Roster.News()) }
  }

  func write<Answer: Encodable & Sendable>(
    answering call: Call, ordering order: Roster.Order? = nil, _ job: @escaping @Sendable (Change) throws -> Answer
  ) {
    write(for: call.loop, ordering: order, job, completion: call.answer(with:))
  }

  /// `completion` is called on `caller`.
  func write<Answer: Sendable>(
    for caller: EventLoop, ordering order: Roster.Order? = nil, _ job: @escaping @Sendable (Change) throws -> Answer,
    completion: @escaping (Result<Answer, CallError>) -> Void
  ) {
    // An order is never turned away, however many devices are calling.
    run(for: caller, isUrgent: order != nil, completion: completion) { [self] in
      do {
        let answer = try commit(job)
        var news = try catchUp()
        if let order { news.users.formUnion(roster.note(order, isSaved: true).users) }
        return (answer, news)
      } catch let error as RegistryError {
        guard let order else { throw error }
        throw Unsaved(error: error, news: roster.note(order, isSaved: false))
      }
    }
  }

  /// Takes in what another process has written, as during an upgrade, and rotates the signing key when that is due.
  func poll(under assertions: Configuration.Assertions) {
    guard !isPolling.exchange(true, ordering: .relaxed) else { return }
    loop.post { [self] in
      rotateSigningKeyIfDue(assertions)
      if let news = try? catchUp() { announce(news) {} }
      isPolling.store(false, ordering: .relaxed)
    }
  }

  private struct Unsaved: Error {
    let error: RegistryError
    let news: Roster.News
  }

  private func run<Answer: Sendable>(
    for caller: EventLoop, isUrgent: Bool = false, completion: @escaping (Result<Answer, CallError>) -> Void,
    _ job: @escaping @Sendable () throws -> (Answer, Roster.News)
  ) {
    guard queued.load(ordering: .relaxed) < Self.queueLimit || isUrgent else {
      return completion(.failure(CallError(503, "The registry is busy.", field: ("Retry-After", "5"))))
    }
    queued.add(1, ordering: .relaxed)
    let reply = caller.handOver(completion)
    loop.post { [self] in
      queued.subtract(1, ordering: .relaxed)
      do {
        let (answer, news) = try job()
        announce(news) { reply(.success(answer)) }
      } catch let unsaved as Unsaved {
        let rest = unsaved.news.isEmpty ? "" : " It holds only until the gateway restarts, so repeat it."
        announce(unsaved.news) { reply(.failure(CallError(503, "The order is not saved: \(unsaved.error).\(rest)"))) }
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
    try watching(lastWriteFailed) { try registry.write(job) }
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

extension Call {
  fileprivate func answer(with result: Result<some Encodable, CallError>) {
    answerFailure { () throws(CallError) in answer(json: try result.get()) }
  }
}
