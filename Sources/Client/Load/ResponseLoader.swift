import FoundationEssentials
import SallyportTransport

/// The network side of a `SessionTask`: one response, and then its body.
@NetworkActor final class ResponseLoader {
  nonisolated let job: Job
  var request: Request
  /// Whether the job ends with the body. It doesn't for a task that has more to do after the last byte.
  var endsWithBody = true
  private var fetched: Promise<FetchResult>?
  private var body: (any BodySource)?

  nonisolated init(_ request: Request, in session: Session) {
    self.request = request
    job = Job(isTunnel: false, timeout: request.timeout, in: session)
  }

  var hasStarted: Bool { fetched != nil }

  func response() async throws -> Response {
    try await finalResult().response
  }

  func read() async throws -> Data? {
    let fetched = try await finalResult()
    if case .success = job.result { return nil }
    let body = body ?? (fetched.response.isCompressed ? GzipDecoder(fetched.body) : fetched.body)
    self.body = body
    guard let chunk = try await job.run({ try await body.read() }) else {
      if endsWithBody { job.end() }
      return nil
    }
    fetched.attempt.deliveredCount += chunk.count
    job.progress.withLock { $0.bytesReceived += chunk.count }
    return chunk
  }

  func data() async throws -> (Data, Response) {
    let response = try await response()
    let limit = job.session.configuration.maximumDataSize
    var whole = Data()
    while let chunk = try await read() {
      guard chunk.count <= limit - whole.count, response.expectedLength ?? 0 <= limit else {
        throw job.fail(
          with: ClientError(.tooLarge, "the body is larger than the session's maximumDataSize; stream or download it"))
      }
      whole += chunk
    }
    return (whole, response)
  }

  /// Drops the response so far, so that `request` is made again within the same task.
  func startOver() async throws {
    try await finalResult().body.close()
    fetched = nil
    body = nil
  }

  private func finalResult() async throws -> FetchResult {
    if let fetched { return try await fetched.value() }
    let promise = Promise<FetchResult>()
    let pipeline = FetchPipeline(for: job)
    let request = request
    fetched = promise
    promise.complete(await Result { try await job.run { try await pipeline.followingRedirects(request) } })
    let final = try await promise.value()
    job.progress.withLock { $0.bytesExpectedToReceive = final.response.expectedLength }
    return final
  }
}
