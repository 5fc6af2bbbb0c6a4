public import FoundationEssentials
import SallyportTransport

/// One request, from its first attempt to the end of its body. As a sequence it gives the body's chunks, which are
/// fetched only as fast as they are taken. A task that the app lets go of is cancelled.
public final class SessionTask: Sendable, AsyncSequence {
  public struct Progress: Sendable, Equatable {
    public internal(set) var bytesSent = 0
    public internal(set) var bytesExpectedToSend: Int?
    /// For a download that resumes, with what was there before.
    public internal(set) var bytesReceived = 0
    public internal(set) var bytesExpectedToReceive: Int?
  }

  public struct AsyncIterator: AsyncIteratorProtocol {
    fileprivate let task: SessionTask

    public mutating func next() async throws -> Data? {
      try await task.load.read()
    }
  }

  private let load: Load

  init(_ request: Request, in session: Session) {
    load = Load(request, in: session)
  }

  deinit {
    cancel()
  }

  public var progress: Progress { load.job.progress.withLock { $0 } }
  /// Nil until the task has ended, well or badly.
  public var metrics: SessionTaskMetrics? { load.job.metrics.withLock { $0 } }

  /// The head of the last response, after redirects and challenges.
  public func response() async throws -> Response {
    try await load.response()
  }

  public func data() async throws -> (Data, Response) {
    try await load.data()
  }

  /// Saves the body of a 2xx response, and gives the file its name only when it is whole. Any other response is
  /// returned and leaves no file.
  ///
  /// What a download has got when it fails or is cancelled stays beside the destination, and the next download of that
  /// URL to that place goes on from there, if the server's copy is the same. Call it in place of `response`.
  @discardableResult public func download(to destination: FileLocation) async throws -> Response {
    try await Download(load, to: destination).run()
  }

  public func makeAsyncIterator() -> AsyncIterator {
    AsyncIterator(task: self)
  }

  /// Stops sending and receiving, and both timeouts, until `resume`. The peer is held back by flow control.
  public func suspend() {
    Task { @Network [job = load.job] in job.setSuspended(true) }
  }

  public func resume() {
    Task { @Network [job = load.job] in job.setSuspended(false) }
  }

  public func cancel() {
    Task { @Network [job = load.job] in job.end(with: ClientError.cancelled) }
  }
}
