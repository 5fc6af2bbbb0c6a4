import SallyportMetrics
import SallyportSecureStore
import SallyportTransport
package import SallyportWire

/// What every kind of task has: its timeouts, suspension, cancellation and record. However it goes, it leaves through
/// `end`, once.
@Network package final class Job {
  nonisolated let progress = Locked(SessionTask.Progress())
  nonisolated let metrics: Locked<SessionTaskMetrics?> = Locked(nil)
  package nonisolated let session: Session
  var redirectCount = 0
  /// Set once an upload has read from what can't be read again, such as a pipe.
  var hasSpentBody = false
  /// Nil while waiting is the task's normal state, as for an open WebSocket.
  var requestTimeout: Interval?
  private(set) var ending: Result<Void, any Error>?

  private let kind: TaskMetrics.Kind
  private var start: Instant?
  private var attempts: [Attempt] = []
  private var cleanUps = SlotTable<() -> Void>()
  private let signal = Signal()
  private var isSuspended = false
  private var waitingCount = 0
  private var untimedCount = 0
  private let requestCountdown = Countdown()
  private let resourceCountdown = Countdown()
  private var resourceTimeLeft: Interval?
  private var runningSince: Instant = .now

  package nonisolated init(isTunnel: Bool, timeout: Duration? = nil, in session: Session) {
    self.session = session
    kind = isTunnel ? .tunnel : .request
    requestTimeout = Interval(timeout ?? session.configuration.requestTimeout)
    resourceTimeLeft = Interval(session.configuration.resourceTimeout)
  }

  /// Runs one step. If that throws, or the caller is cancelled, the job ends; and when the job ends, this throws at once.
  package func run<Value: Sendable>(_ step: @escaping @Network () async throws -> Value) async throws -> Value {
    let isFirst = start == nil
    if isFirst { begin() }
    do {
      try await proceed()
      let result = Promise<Value>()
      let task = Task { [access = session.router.access] in
        result.settle(
          await Result {
            if isFirst { try await access.admit(self) }
            do { return try await step() } catch { throw await access.cause(behind: error) }
          })
      }
      let slot = cleanUps.insert { [weak self] in
        guard case .failure(let error) = self?.ending else { return }
        result.settle(.failure(error))
        task.cancel()
      }
      waitingCount += 1
      noteProgress()
      defer {
        waitingCount -= 1
        if ending == nil { cleanUps.remove(at: slot) }
        noteProgress()
      }
      do { return try await result.value() } catch { throw failing(with: error) }
    } catch {
      throw failing(with: error)
    }
  }

  /// Ends the job, and gives the error to throw.
  func failing(with error: any Error) -> any Error {
    let error = error is SecureStoreError ? ClientError(wrapping: error) : error
    end(with: error)
    return error
  }

  /// Waits while the job is suspended, and throws if it has failed.
  func proceed() async throws {
    try await signal.wait { !isSuspended || ending != nil }
    if case .failure(let error) = ending { throw error }
    if Task.isCancelled { throw ClientError.cancelled }
  }

  /// For waits that are not the network's, such as for a person to type a password.
  func untimed<Value>(_ body: @Network () async throws -> Value) async rethrows -> Value {
    untimedCount += 1
    noteProgress()
    defer {
      untimedCount -= 1
      noteProgress()
    }
    return try await body()
  }

  /// For a task that is meant to stay open.
  package func stopTimeouts() {
    requestTimeout = nil
    resourceTimeLeft = nil
    resourceCountdown.cancel()
    noteProgress()
  }

  func noteProgress() {
    guard let requestTimeout, waitingCount > 0, untimedCount == 0, !isSuspended, ending == nil else {
      return requestCountdown.cancel()
    }
    requestCountdown.start(requestTimeout) { [self] in
      end(with: ClientError(.timedOut, "nothing arrived for \(requestTimeout.inSeconds) seconds"))
    }
  }

  func setSuspended(_ isSuspended: Bool) {
    guard isSuspended != self.isSuspended else { return }
    self.isSuspended = isSuspended
    if isSuspended, start != nil {
      resourceTimeLeft = resourceTimeLeft.map { (runningSince + $0) - .now }
    }
    watchResourceTime()
    noteProgress()
    signal.notify()
  }

  package func newAttempt(_ head: RequestHead) -> Attempt {
    let attempt = Attempt(head, since: attempts.isEmpty ? start ?? .now : .now)
    attempts.append(attempt)
    return attempt
  }

  /// For one that only found that the gateway is still away.
  func forget(_ attempt: Attempt) {
    attempts.removeAll { $0 === attempt }
  }

  /// Calls it at once if the job has ended.
  package func atEnd(_ cleanUp: @escaping () -> Void) {
    if ending == nil { _ = cleanUps.insert(cleanUp) } else { cleanUp() }
  }

  package func end(with error: (any Error)? = nil) {
    guard ending == nil else { return }
    ending = error.map(Result.failure) ?? .success(())
    requestCountdown.cancel()
    resourceCountdown.cancel()
    for cleanUp in cleanUps.members { cleanUp() }
    cleanUps = SlotTable()
    signal.notify()
    guard let start else { return }

    let record = SessionTaskMetrics(
      kind: kind, start: start, attempts: attempts, redirectCount: redirectCount, names: session.router.access.names,
      error: error.map(ClientError.init(wrapping:)))
    attempts = []
    metrics.withLock { $0 = record }
    session.configuration.metricsHandler?(record)
  }

  private func begin() {
    start = .now
    watchResourceTime()
  }

  private func watchResourceTime() {
    guard let resourceTimeLeft, start != nil, !isSuspended, ending == nil else { return resourceCountdown.cancel() }
    runningSince = .now
    resourceCountdown.start(resourceTimeLeft) { [self] in
      end(with: ClientError(.timedOut, "the task took longer than its resource timeout"))
    }
  }
}
