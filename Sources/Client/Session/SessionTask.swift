public import FoundationEssentials
import SallyportTransport

/// One request, from its first attempt to the end of its body. As a sequence it yields the body's chunks, which are
/// fetched only as fast as they are taken. A task that the app releases is cancelled.
public final class SessionTask: Sendable, AsyncSequence {
  public struct Progress: Sendable, Equatable {
    public internal(set) var bytesSent = 0
    public internal(set) var bytesExpectedToSend: Int?
    /// The bytes received so far. For a resumed download, this includes what was there before.
    public internal(set) var bytesReceived = 0
    public internal(set) var bytesExpectedToReceive: Int?
  }

  public struct AsyncIterator: AsyncIteratorProtocol {
    fileprivate let task: SessionTask

    public mutating func next() async throws -> Data? {
      try await task.loader.read()
    }
  }

  private let loader: ResponseLoader

  init(_ request: Request, in session: Session) {
    loader = ResponseLoader(request, in: session)
  }

  deinit {
    cancel()
  }

  public var progress: Progress { loader.job.progress.withLock { $0 } }
  /// The task's record, which is nil until the task has succeeded or failed.
  public var metrics: SessionTaskMetrics? { loader.job.metrics.withLock { $0 } }

  /// Returns the head of the last response, after redirects and challenges.
  public func response() async throws -> Response {
    try await loader.response()
  }

  public func data() async throws -> (Data, Response) {
    try await loader.data()
  }

  /// Saves the body of a 2xx response, and gives the file its name only when it is whole. Any other response is
  /// returned and leaves no file.
  ///
  /// When a download fails or is cancelled, the part that has arrived stays beside the destination. The next download
  /// of that URL to that place resumes from there, if the server's copy is the same. Call this instead of `response`.
  @discardableResult public func download(to destination: FileLocation) async throws -> Response {
    try await Download(loader, to: destination).run()
  }

  public func makeAsyncIterator() -> AsyncIterator {
    AsyncIterator(task: self)
  }

  /// Stops sending and receiving, and both timeouts, until `resume`. The peer is held back by flow control.
  public func suspend() {
    Task { @NetworkActor [job = loader.job] in job.setSuspended(true) }
  }

  public func resume() {
    Task { @NetworkActor [job = loader.job] in job.setSuspended(false) }
  }

  public func cancel() {
    Task { @NetworkActor [job = loader.job] in job.end(with: ClientError.cancelled) }
  }
}
