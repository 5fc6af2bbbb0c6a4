public import FoundationEssentials
import SallyportTransport
import SallyportWire

/// A TCP connection through the gateway, modelled on `URLSessionStreamTask`. One read and one write may be under way at
/// a time. Cancelling either ends the connection, as does releasing it.
public final class StreamTask: Sendable {
  private let job: Job
  private let server: Endpoint
  @NetworkActor private let attempt: RequestAttempt
  @NetworkActor private var byteStream: AsyncByteStream
  @NetworkActor private var hasFinishedWriting = false
  @NetworkActor private var hasFinishedReading = false

  @NetworkActor private init(_ byteStream: AsyncByteStream, to server: Endpoint, attempt: RequestAttempt, job: Job) {
    self.byteStream = byteStream
    self.server = server
    self.attempt = attempt
    self.job = job
  }

  deinit {
    close()
  }

  @NetworkActor static func open(toHost name: String, port: UInt16, isSecure: Bool, in session: Session) async throws
    -> StreamTask
  {
    guard let host = Host(name), port != 0 else {
      throw ClientError(.badRequest, "\(name.debugDescription) with port \(port) is no valid server")
    }
    let server = Endpoint(host, port: port)
    let job = Job(isTunnel: true, in: session)
    _ = TaskLog(starting: job, method: "CONNECT", url: server.description)
    let (byteStream, attempt) = try await job.run {
      let attempt = job.newAttempt(RequestHead(connectingTo: server))
      let byteStream = try await session.router.openStream(to: server, isSecure: isSecure, recordingIn: attempt)
      job.atEnd(byteStream.close)
      attempt.byteStream = byteStream
      attempt.status = attempt.isDirect ? nil : 200
      return (byteStream, attempt)
    }
    job.stopTimeouts()
    return StreamTask(byteStream, to: server, attempt: attempt, job: job)
  }

  /// The task's record, which is nil until the connection has ended.
  public var metrics: SessionTaskMetrics? { job.metrics.withLock { $0 } }

  /// Returns the bytes that have arrived, as soon as there are any, or nil once the server has finished.
  /// - Throws: A `ClientError`: `connectionTerminated` if the connection breaks, or `cancelled`.
  public func read() async throws -> Data? {
    try await readOnLoop()
  }

  /// Sends data. It returns when the data is queued, and waits while the server doesn't keep up.
  /// - Throws: A `ClientError`: `badRequest` after `closeWrite`, `connectionTerminated` if the connection breaks, or
  ///   `cancelled`.
  public func write(_ data: Data) async throws {
    guard await !hasFinishedWriting else { throw ClientError(.badRequest, "the stream is closed for writing") }
    try await job.run { try await self.byteStream.write(data) }
  }

  /// Tells the server that no more will come. Reading goes on.
  /// - Throws: The `ClientError` with which the connection has failed, if it has.
  public func closeWrite() async throws {
    try await job.run { [self] in
      byteStream.finish()
      hasFinishedWriting = true
      if hasFinishedReading { job.end() }
    }
  }

  /// Starts TLS on a plain connection, as after STARTTLS. The gateway can't see the version that this agrees on.
  /// - Throws: A `ClientError`: `tlsCertificateError` if the session doesn't trust the server, `tlsProtocolError` or
  ///   `tlsProtocolBlocked` if the handshake fails, or `timedOut`.
  public func startSecureConnection() async throws {
    try await job.run { [self] in
      job.requestTimeout = Interval(job.session.configuration.requestTimeout)
      job.noteProgress()
      byteStream = try await job.session.router.secure(byteStream, to: server, recordingIn: attempt)
      attempt.byteStream = byteStream
      job.atEnd(byteStream.close)
      job.stopTimeouts()
    }
  }

  /// Closes the connection. What has been written is still delivered, if the process lives that long.
  public func close() {
    Task { @NetworkActor [job, attempt] in
      attempt.byteStream?.finish()
      job.end()
    }
  }

  @NetworkActor private func readOnLoop() async throws -> Data? {
    guard !hasFinishedReading else { return nil }
    let data = try await job.run { try await self.byteStream.read() }
    attempt.deliveredCount += data?.count ?? 0
    hasFinishedReading = data == nil
    if hasFinishedReading, hasFinishedWriting { job.end() }
    return data
  }
}
