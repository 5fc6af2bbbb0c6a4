import FoundationEssentials
import SallyportTransport

/// The network side of a `SessionTask`: one response, and then its body.
@Network final class Load {
  nonisolated let job: Job
  var request: Request
  /// False for a task that has more to do after the last byte.
  var endsWithBody = true
  private var answer: Promise<Answer>?
  private var body: (any BodySource)?

  nonisolated init(_ request: Request, in session: Session) {
    self.request = request
    job = Job(isTunnel: false, timeout: request.timeout, in: session)
  }

  var hasStarted: Bool { answer != nil }

  func response() async throws -> Response {
    try await finalAnswer().response
  }

  func read() async throws -> Data? {
    let answer = try await finalAnswer()
    if case .success = job.ending { return nil }
    let body = body ?? (answer.response.isCompressed ? Gunzip(answer.body) : answer.body)
    self.body = body
    guard let chunk = try await job.run({ try await body.read() }) else {
      if endsWithBody { job.end() }
      return nil
    }
    answer.attempt.deliveredCount += chunk.count
    job.progress.withLock { $0.bytesReceived += chunk.count }
    return chunk
  }

  func data() async throws -> (Data, Response) {
    let response = try await response()
    let limit = job.session.configuration.maximumDataSize
    var whole = Data()
    while let chunk = try await read() {
      guard chunk.count <= limit - whole.count, response.expectedLength ?? 0 <= limit else {
        throw job.failing(
          with: ClientError(.tooLarge, "the body is larger than the session's maximumDataSize; stream or download it"))
      }
      whole += chunk
    }
    return (whole, response)
  }

  /// Drops the response so far, so that `request` is made again within the same task.
  func startOver() async throws {
    try await finalAnswer().body.close()
    answer = nil
    body = nil
  }

  private func finalAnswer() async throws -> Answer {
    if let answer { return try await answer.value() }
    let promise = Promise<Answer>()
    let fetch = Fetch(for: job)
    let request = request
    answer = promise
    promise.settle(await Result { try await job.run { try await fetch.followingRedirects(request) } })
    let final = try await promise.value()
    job.progress.withLock { $0.bytesExpectedToReceive = final.response.expectedLength }
    return final
  }
}
