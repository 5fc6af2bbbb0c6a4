public import FoundationEssentials
import SallyportTransport

/// One request, from its first attempt to the end of its body. As a sequence it yields the body's chunks, which are
/// fetched only as fast as they are taken. A task that the app releases is cancelled.
///
/// The body is not kept, so it can be read once: by `data`, `decoded`, `download`, `lines`, `events` or a loop over the
/// task. A second reader throws `bodyAlreadyRead`, and doesn't disturb the first. Only a loop over the chunks may
/// follow one that was left early, and it goes on with the next chunk.
public final class SessionTask: Sendable, AsyncSequence {
  /// How much of a task's bodies has been sent and received.
  public struct Progress: Sendable, Equatable {
    /// The bytes of the request's body that have been passed to the connection. It starts again from 0 if a redirect or
    /// a challenge needs the body once more.
    public internal(set) var bytesSent = 0
    /// The length of the request's body, or nil if there is none or its length is unknown.
    public internal(set) var bytesExpectedToSend: Int?
    /// The bytes received so far. For a resumed download, this includes what was there before.
    public internal(set) var bytesReceived = 0
    /// The value that `bytesReceived` will reach. It is nil before the response, and for a body that is compressed or
    /// has no `Content-Length`.
    public internal(set) var bytesExpectedToReceive: Int?
  }

  /// An iterator over the body's chunks.
  public struct AsyncIterator: AsyncIteratorProtocol {
    private let task: SessionTask
    private var number: Int?
    private var hasEnded = false

    fileprivate init(task: SessionTask) {
      self.task = task
    }

    /// Returns the next chunk, which is never empty, or nil at the end of the body.
    /// - Throws: A `ClientError`: `bodyAlreadyRead` if another reader has the body, `connectionTerminated` if the body
    ///   is cut short, or as from `response()`.
    public mutating func next() async throws -> Data? {
      guard !hasEnded else { return nil }
      let (chunk, number) = try await task.loader.readChunk(for: number)
      self.number = number
      hasEnded = chunk == nil
      return chunk
    }
  }

  let loader: ResponseLoader

  init(_ request: Request, in session: Session) {
    loader = ResponseLoader(request, in: session)
  }

  deinit {
    cancel()
  }

  /// The task's progress at this moment.
  public var progress: Progress { loader.job.progress.current }
  /// The task's progress as it changes. The sequence starts with the current value and ends with the task, whether that
  /// succeeds or fails. A slow reader skips to the newest value, and always gets the last. Listening doesn't start the
  /// task, and ceasing to listen doesn't cancel it.
  public var progressUpdates: AsyncStream<Progress> { loader.job.progress.updates() }
  /// The response's trailers, which are nil until the body has been read to its end. They are empty if the server sent
  /// none, or if the body came from the cache.
  public var trailers: HeaderFields? { get async { await loader.trailers } }
  /// The task's record, which is nil until the task has succeeded or failed.
  public var metrics: SessionTaskMetrics? { loader.job.metrics.withLock { $0 } }

  /// Returns the head of the last response, after redirects and challenges. Every status is a response, 404 and 500
  /// too.
  /// - Throws: A `ClientError`, such as `badRequest`, `plaintextRefused`, `gatewayUnreachable`, `notAllowed`,
  ///   `tlsCertificateError`, `tooManyRedirects`, `timedOut` or `cancelled`. An error from a handler of the app's
  ///   passes unchanged.
  public func response() async throws -> Response {
    try await loader.response()
  }

  /// Returns the whole body, with the response.
  /// - Throws: A `ClientError`: `tooLarge` beyond the session's `maximumDataSize`, `bodyAlreadyRead` if another call
  ///   has read from the body, `connectionTerminated` if the body is cut short, or as from `response()`.
  public func data() async throws -> (Data, Response) {
    try await loader.data()
  }

  /// Saves the body of a 2xx response, and gives the file its name only when it is whole. Any other response is
  /// returned and leaves no file.
  ///
  /// When a download fails or is cancelled, the part that has arrived stays beside the destination. The next download
  /// of that URL to that place resumes from there, if the server's copy is the same. Call this instead of `response`.
  /// - Throws: A `ClientError`: `localError` if the file can't be written or another download is writing it,
  ///   `badRequest` after `response`, `bodyAlreadyRead` if another call has read from the body, or as from `response()`.
  @discardableResult public func download(to destination: FileLocation) async throws -> Response {
    try await loader.download(to: destination)
  }

  /// Makes an iterator over the chunks that have not been read yet.
  public func makeAsyncIterator() -> AsyncIterator {
    AsyncIterator(task: self)
  }

  /// Stops sending and receiving, and both timeouts, until `resume`. The peer is held back by flow control.
  public func suspend() {
    Task { @NetworkActor [job = loader.job] in job.setSuspended(true) }
  }

  /// Lets a suspended task go on. It doesn't start a task; awaiting it does.
  public func resume() {
    Task { @NetworkActor [job = loader.job] in job.setSuspended(false) }
  }

  /// Ends the task, unless it has ended. Calls that wait for it throw a `ClientError` with `cancelled`.
  public func cancel() {
    guard !loader.job.progress.hasFinished else { return }
    Task { @NetworkActor [job = loader.job] in job.end(with: ClientError.cancelled) }
  }
}
