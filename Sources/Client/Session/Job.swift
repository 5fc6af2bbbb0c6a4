package import FoundationEssentials
import SallyportDeviceCore
import SallyportMetrics
import SallyportSecureStore
import SallyportTransport
package import SallyportWire

/// The part that every kind of task shares: its timeouts, suspension, cancellation and record. It always finishes
/// through `end`, exactly once.
@NetworkActor package final class Job {
  nonisolated let progress = ProgressReporter()
  nonisolated let metrics: Locked<SessionTaskMetrics?> = Locked(nil)
  package nonisolated let session: Session
  /// The URL that is being requested, which the job's error names.
  var url: URL?
  var redirectCount = 0
  /// Whether an upload has read from a source that can't be read again, such as a pipe.
  var hasConsumedBody = false
  /// The longest wait without progress. It is nil while waiting is the task's normal state, as for an open WebSocket.
  var requestTimeout: Interval?
  private(set) var result: Result<Void, any Error>?

  private let kind: TaskMetrics.Kind
  private var start: Instant?
  private var attempts: [RequestAttempt] = []
  private var cleanups = SlotTable<() -> Void>()
  private let changed = LoopCondition()
  private var isSuspended = false
  private var waitingCount = 0
  private var untimedCount = 0
  private lazy var requestTimer = session.clock.makeTimer()
  private lazy var resourceTimer = session.clock.makeTimer()
  private var resourceTimeLeft: Interval?
  private var runningSince: Instant = .now

  package nonisolated init(isTunnel: Bool, url: URL? = nil, timeout: Duration? = nil, in session: Session) {
    self.session = session
    self.url = url
    kind = isTunnel ? .tunnel : .request
    requestTimeout = Interval(timeout ?? session.configuration.requestTimeout)
    resourceTimeLeft = Interval(session.configuration.resourceTimeout)
  }

  private var failure: (any Error)? {
    if case .failure(let error) = result { error } else { nil }
  }

  /// Runs one step. If that throws, or the caller is cancelled, the job ends; and when the job ends, this throws at once.
  package func run<Value: Sendable>(_ step: @escaping @NetworkActor () async throws -> Value) async throws -> Value {
    let isFirst = start == nil
    if isFirst { begin() }
    do {
      try await proceed()
      var outcome: Result<Value, any Error>?
      // The step starts at once, so one that need not wait, such as a read of what has arrived, never suspends.
      let task = Task.immediate { [access = session.router.access] in
        let stepOutcome = await Result {
          if isFirst { try await access.admit(self) }
          if isFirst, let logger = session.logger, logger.isOn { try await logger.waitForRecord() }
          do { return try await step() } catch { throw await access.rootCause(of: error) }
        }
        guard failure == nil else { return }
        outcome = stepOutcome
        changed.notify()
      }
      defer { noteProgress() }
      if outcome == nil { try await wait(for: task) { outcome != nil } }
      guard let outcome else { throw failure ?? ClientError.cancelled }
      return try outcome.get()
    } catch {
      throw fail(with: error)
    }
  }

  /// Waits under the request timeout until a step is done or the job has failed. A failure cancels the step.
  private func wait(for step: Task<Void, Never>, until isDone: () -> Bool) async throws {
    let cancelIfFailed = { [self] in if failure != nil { step.cancel() } }
    // The step may have ended the job before it first suspended.
    cancelIfFailed()
    let slot = result == nil ? cleanups.insert(cancelIfFailed) : nil
    waitingCount += 1
    noteProgress()
    defer {
      waitingCount -= 1
      if let slot, result == nil { cleanups.remove(at: slot) }
    }
    do { try await changed.wait { isDone() || failure != nil } } catch { throw fail(with: error) }
  }

  /// Ends the job, and returns the error to throw.
  func fail(with error: any Error) -> any Error {
    let error = namingURL(error is SecureStoreError ? ClientError(wrapping: error) : error)
    end(with: error)
    return error
  }

  /// Adds the job's URL to a `ClientError` that has none. A password in it is left out, since apps log their errors.
  private func namingURL(_ error: any Error) -> any Error {
    guard var named = error as? ClientError, named.url == nil,
      var parts = url.flatMap({ URLComponents(url: $0, resolvingAgainstBaseURL: true) })
    else { return error }
    parts.user = nil
    parts.password = nil
    named.url = parts.url
    return named
  }

  /// Waits while the job is suspended, and throws if it has failed.
  func proceed() async throws {
    try await changed.wait { !isSuspended || result != nil }
    if let failure { throw failure }
    if Task.isCancelled { throw ClientError.cancelled }
  }

  /// Runs `body` without the request timeout. It is for waits that are not the network's, such as for a person to type
  /// a password.
  func untimed<Value>(_ body: @NetworkActor () async throws -> Value) async rethrows -> Value {
    untimedCount += 1
    noteProgress()
    defer {
      untimedCount -= 1
      noteProgress()
    }
    return try await body()
  }

  /// Turns off both timeouts, for a task that is meant to stay open.
  package func stopTimeouts() {
    requestTimeout = nil
    resourceTimeLeft = nil
    resourceTimer.cancel()
    noteProgress()
  }

  func noteProgress() {
    guard let requestTimeout, waitingCount > 0, untimedCount == 0, !isSuspended, result == nil else {
      return requestTimer.cancel()
    }
    requestTimer.start(after: .nanoseconds(requestTimeout.nanoseconds)) { [self] in
      end(with: ClientError(.timedOut, "nothing arrived for \(requestTimeout.inSeconds) seconds"))
    }
  }

  func setSuspended(_ isSuspended: Bool) {
    guard isSuspended != self.isSuspended else { return }
    self.isSuspended = isSuspended
    if isSuspended, start != nil {
      resourceTimeLeft = resourceTimeLeft.map { (runningSince + $0) - .now }
    }
    restartResourceTimer()
    noteProgress()
    changed.notify()
  }

  package func newAttempt(_ head: RequestHead) -> RequestAttempt {
    let attempt = RequestAttempt(head, since: attempts.isEmpty ? start ?? .now : .now)
    attempts.append(attempt)
    return attempt
  }

  /// Leaves an attempt out of the record, when it only found that the gateway is still down.
  func discard(_ attempt: RequestAttempt) {
    attempts.removeAll { $0 === attempt }
  }

  /// Registers work for when the job ends. It runs at once if the job has already ended.
  package func atEnd(_ cleanup: @escaping () -> Void) {
    if result == nil { _ = cleanups.insert(cleanup) } else { cleanup() }
  }

  package func end(with error: (any Error)? = nil) {
    guard result == nil else { return }
    result = error.map { .failure(namingURL($0)) } ?? .success(())
    requestTimer.cancel()
    resourceTimer.cancel()
    for cleanup in cleanups.members { cleanup() }
    cleanups = SlotTable()
    changed.notify()
    defer { progress.finish() }
    guard let start else { return }

    let record = SessionTaskMetrics(
      kind: kind, start: start, attempts: attempts, redirectCount: redirectCount, names: session.router.access.names,
      error: error.map(ClientError.init(wrapping:)))
    session.logger?.noteTask(at: url, lastAttempt: attempts.last, since: start, error: error)
    attempts = []
    metrics.withLock { $0 = record }
    session.configuration.metricsHandler?(record)
  }

  private func begin() {
    start = .now
    restartResourceTimer()
  }

  private func restartResourceTimer() {
    guard let resourceTimeLeft, start != nil, !isSuspended, result == nil else { return resourceTimer.cancel() }
    runningSince = .now
    resourceTimer.start(after: .nanoseconds(resourceTimeLeft.nanoseconds)) { [self] in
      end(with: ClientError(.timedOut, "the task took longer than its resource timeout"))
    }
  }
}
