import SallyportProxy
import SallyportTransport

/// The one thread that does SCEP's parsing and RSA, at low priority. Anybody can ask for that work, so it must not run
/// on a worker or on the registry's thread. Requesters take turns.
final class SCEPThread: Sendable {
  /// The operations that are under way. Each holds a place from its message to its reply, and has one job at a time.
  let share = RequesterShares(capacity: 256)
  /// Its queue has room for the jobs of all who hold a place.
  private let pool = ThreadPool(threads: 1, queue: 2048)

  /// Runs `job`, and calls `completion` on the request's loop.
  func run<Value: Sendable>(
    for request: LocalRequest, _ job: @escaping @Sendable () throws -> Value,
    completion: @escaping (Result<Value, any Error>) -> Void
  ) {
    let reply = request.loop.threadSafeCallback(completion)
    let isQueued = pool.submit(for: "\(request.requester)") { reply(Result { try withLowPriority(job) }) }
    if !isQueued { reply(.failure(LocalRequestError.tooManySCEPMessages)) }
  }
}

extension LocalRequestError {
  static var tooManySCEPMessages: LocalRequestError {
    LocalRequestError(503, "Too many SCEP messages are waiting.", header: ("Retry-After", "5"))
  }
}
