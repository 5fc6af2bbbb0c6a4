import FoundationEssentials
import SallyportTransport
import SallyportWire

/// The network side of a `SessionTask`: one response, and then its body.
@NetworkActor final class ResponseLoader {
  nonisolated let job: Job
  var request: Request
  /// Whether the job ends with the body. It doesn't for a task that has more to do after the last byte.
  var endsWithBody = true
  private var fetched: Promise<FetchResult>?
  private var body: (any BodySource)?
  private var access = BodyAccess()
  private var hasReadToEnd = false
  private lazy var log = TaskLog(starting: job, method: request.method, url: self.request.url.redacted)

  nonisolated init(_ request: Request, in session: Session) {
    self.request = request
    job = Job(isTunnel: false, url: request.url, timeout: request.timeout, in: session)
  }

  var hasStarted: Bool { fetched != nil }

  func response() async throws -> Response {
    try await finalResult().response
  }

  /// The response's trailers, or nil until its body has been read.
  var trailers: HeaderFields? {
    guard hasReadToEnd, case .success(let final) = fetched?.result else { return nil }
    return final.exchange?.trailers.map { HeaderFields($0) } ?? [:]
  }

  /// Reserves the whole body for the caller, who may then `read` it. A refusal leaves the task to its first reader.
  func takeBody() throws {
    try job.result?.get()
    try access.takeWhole()
  }

  /// Reads a chunk for an iterator. Returns it with the number that the iterator passes from then on.
  func readChunk(for iterator: Int?) async throws -> (chunk: Data?, iterator: Int) {
    try job.result?.get()
    let number = try access.beginChunk(for: iterator)
    defer { access.endChunk(isEndOfBody: hasReadToEnd) }
    return (try await read(), number)
  }

  /// Returns the next chunk, or nil at the end. The caller must have taken the body.
  func read() async throws -> Data? {
    let fetched = try await finalResult()
    if case .success = job.result { return nil }
    let body = body ?? (fetched.response.isCompressed ? GzipDecoder(fetched.body) : fetched.body)
    self.body = body
    guard let chunk = try await job.run({ try await body.read() }) else {
      hasReadToEnd = true
      if endsWithBody { job.end() }
      return nil
    }
    fetched.attempt.deliveredCount += chunk.count
    job.progress.update { $0.bytesReceived += chunk.count }
    return chunk
  }

  func data() async throws -> (Data, Response) {
    try takeBody()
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

  func download(to destination: FileLocation) async throws -> Response {
    try takeBody()
    return try await Download(self, to: destination).run()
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
    let pipeline = FetchPipeline(for: job, log: log)
    let request = request
    fetched = promise
    promise.complete(await Result { try await job.run { try await pipeline.followingRedirects(request) } })
    let final = try await promise.value()
    job.progress.update { $0.bytesExpectedToReceive = final.response.expectedLength }
    return final
  }
}
