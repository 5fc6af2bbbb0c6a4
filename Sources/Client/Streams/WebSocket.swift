public import FoundationEssentials
import SallyportCrypto
import SallyportTransport
import SallyportWire

/// A WebSocket, modelled on `URLSessionWebSocketTask`. As a sequence it yields the server's messages until it is
/// closed. Releasing it closes it.
public final class WebSocket: Sendable, AsyncSequence {
  /// One whole message, however many frames have carried it.
  public enum Message: Sendable, Equatable {
    /// A text message, which travels as UTF-8.
    case text(String)
    /// A binary message.
    case data(Data)
  }

  /// What a server said when it closed the WebSocket.
  public struct Closure: Sendable, Equatable {
    /// The status code of RFC 6455 §7.4, or 1005 if the server gave none.
    public let code: UInt16
    /// The server's explanation, which may be empty.
    public let reason: String
  }

  /// An iterator over the server's messages.
  public struct AsyncIterator: AsyncIteratorProtocol {
    fileprivate let socket: WebSocket

    /// Returns the next message, or nil once the WebSocket is closed.
    /// - Throws: A `ClientError` as from `receive()`.
    public mutating func next() async throws -> Message? {
      try await socket.receive()
    }
  }

  /// The GUID from which `Sec-WebSocket-Accept` is computed (RFC 6455 §1.3).
  private static let acceptSuffix = "258EAFA5-E914-47DA-95CA-C5AB0DC85B11"

  /// The response with which the server agreed to the WebSocket.
  public let response: Response
  private let connection: WebSocketConnection
  private let job: Job

  private init(_ connection: WebSocketConnection, response: Response, job: Job) {
    self.connection = connection
    self.response = response
    self.job = job
  }

  deinit {
    Task { @NetworkActor [connection] in await connection.close(code: 1001, reason: "") }
  }

  @NetworkActor static func open(_ request: Request, protocols: [String], maximumMessageSize: Int, in session: Session)
    async throws
    -> WebSocket
  {
    let job = Job(isTunnel: false, url: request.url, timeout: request.timeout, in: session)
    let key = Base64.encode(randomBytes(count: 16))
    var request = request
    request.method = "GET"
    request.body = nil
    request.headers["Sec-WebSocket-Version"] = "13"
    request.headers["Sec-WebSocket-Key"] = key
    if !protocols.isEmpty { request.headers["Sec-WebSocket-Protocol"] = protocols.joined(separator: ", ") }
    let log = TaskLog(starting: job, method: request.method, url: request.url.redacted)
    return try await job.run { [request] in
      let fetched = try await FetchPipeline(for: job, upgrade: "websocket", log: log).followingRedirects(request)
      let status = fetched.response.status
      let headers = fetched.response.headers
      let offeredProtocols = fetched.requestFields.members(of: "Sec-WebSocket-Protocol")
      // Over HTTP/2 the gateway has checked that the server switched (RFC 8441 §5).
      let isAgreed =
        fetched.attempt.isForwarded
        ? status == 200
        : status == 101 && headers["Sec-WebSocket-Accept"] == Base64.encode(sha1(of: Array((key + acceptSuffix).utf8)))
      guard isAgreed, let byteStream = fetched.body as? AsyncByteStream, headers["Sec-WebSocket-Extensions"] == nil,
        headers["Sec-WebSocket-Protocol"].map(offeredProtocols.contains) ?? true
      else {
        throw ClientError(.httpProtocolError, "the server did not agree to a WebSocket; its status was \(status)")
      }
      job.stopTimeouts()
      let connection = WebSocketConnection(
        on: byteStream, attempt: fetched.attempt, job: job, limit: maximumMessageSize)
      return WebSocket(connection, response: fetched.response, job: job)
    }
  }

  /// The one of `protocols` that the server chose.
  public var chosenProtocol: String? { response.headers["Sec-WebSocket-Protocol"] }
  /// The code and reason with which the server closed.
  public var closure: Closure? { get async { await connection.closure } }
  /// The task's record, which is nil until the WebSocket has ended.
  public var metrics: SessionTaskMetrics? { job.metrics.withLock { $0 } }

  /// Sends a message. It returns when the message is queued, and waits while the server doesn't keep up.
  /// - Throws: A `ClientError`: `connectionTerminated` if the WebSocket is closed, `cancelled`, or the error with which
  ///   it has failed.
  public func send(_ message: Message) async throws {
    switch message {
    case .text(let text): try await connection.send(.text, Array(text.utf8))
    case .data(let data): try await connection.send(.binary, Array(data))
    }
  }

  /// Returns the next message, or nil once the WebSocket is closed. Each message goes to one caller.
  /// - Throws: A `ClientError`: `connectionTerminated` if the connection ends without a closing frame, `tooLarge` for a
  ///   message over the limit, `httpProtocolError` if the server breaks the protocol, or `cancelled`, which leaves the
  ///   WebSocket open.
  public func receive() async throws -> Message? {
    try await connection.receive()
  }

  /// Makes an iterator. Leaving a loop doesn't close the WebSocket, and a later loop goes on with the next message.
  public func makeAsyncIterator() -> AsyncIterator {
    AsyncIterator(socket: self)
  }

  /// Sends a ping, and returns when the server has answered.
  /// - Throws: A `ClientError`: `connectionTerminated` if the WebSocket closes first, `cancelled`, or the error with
  ///   which it has failed.
  public func ping() async throws {
    try await connection.ping()
  }

  /// Closes the WebSocket, and returns when the server has closed too, or after five seconds.
  public func close(code: UInt16 = 1000, reason: String = "") async {
    await connection.close(code: code, reason: reason)
  }
}
