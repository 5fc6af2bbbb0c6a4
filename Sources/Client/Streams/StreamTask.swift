public import FoundationEssentials
import SallyportTransport
import SallyportWire

/// A TCP connection through the gateway, as `URLSessionStreamTask` is one without. One read and one write may be under
/// way at a time. Cancelling either ends the connection, as does letting go of it.
public final class StreamTask: Sendable {
  private let job: Job
  private let server: Endpoint
  @Network private let attempt: Attempt
  @Network private var conduit: Conduit
  @Network private var hasFinishedWriting = false
  @Network private var hasFinishedReading = false

  @Network private init(_ conduit: Conduit, to server: Endpoint, attempt: Attempt, job: Job) {
    self.conduit = conduit
    self.server = server
    self.attempt = attempt
    self.job = job
  }

  deinit {
    close()
  }

  @Network static func open(toHost name: String, port: UInt16, isSecure: Bool, in session: Session) async throws
    -> StreamTask
  {
    guard let host = Host(name), port != 0 else {
      throw ClientError(.badRequest, "\(name.debugDescription) with port \(port) is no valid server")
    }
    let server = Endpoint(host, port: port)
    let job = Job(isTunnel: true, in: session)
    let (conduit, attempt) = try await job.run {
      let attempt = job.newAttempt(RequestHead(connectingTo: server))
      let conduit = try await session.router.conduit(to: server, isSecure: isSecure, noting: attempt)
      job.atEnd(conduit.close)
      attempt.conduit = conduit
      attempt.status = attempt.isDirect ? nil : 200
      return (conduit, attempt)
    }
    job.stopTimeouts()
    return StreamTask(conduit, to: server, attempt: attempt, job: job)
  }

  /// Nil until the connection has ended.
  public var metrics: SessionTaskMetrics? { job.metrics.withLock { $0 } }

  /// Whatever has arrived, as soon as there is any. Nil once the server has finished.
  public func read() async throws -> Data? {
    try await readOnLoop()
  }

  /// Returns when the data is queued, and waits while the server doesn't keep up.
  public func write(_ data: Data) async throws {
    guard await !hasFinishedWriting else { throw ClientError(.badRequest, "the stream is closed for writing") }
    try await job.run { try await self.conduit.write(data) }
  }

  /// Tells the server that no more will come. Reading goes on.
  public func closeWrite() async throws {
    try await job.run { [self] in
      conduit.finish()
      hasFinishedWriting = true
      if hasFinishedReading { job.end() }
    }
  }

  /// Starts TLS on a plain connection, as after STARTTLS. The gateway can't see the version that this agrees on.
  public func startSecureConnection() async throws {
    try await job.run { [self] in
      job.requestTimeout = Interval(job.session.configuration.requestTimeout)
      job.noteProgress()
      conduit = try await job.session.router.secure(conduit, to: server, noting: attempt)
      attempt.conduit = conduit
      job.atEnd(conduit.close)
      job.stopTimeouts()
    }
  }

  /// What has been written is still delivered, if the process lives that long.
  public func close() {
    Task { @Network [job, attempt] in
      attempt.conduit?.finish()
      job.end()
    }
  }

  @Network private func readOnLoop() async throws -> Data? {
    guard !hasFinishedReading else { return nil }
    let data = try await job.run { try await self.conduit.read() }
    attempt.deliveredCount += data?.count ?? 0
    hasFinishedReading = data == nil
    if hasFinishedReading, hasFinishedWriting { job.end() }
    return data
  }
}
