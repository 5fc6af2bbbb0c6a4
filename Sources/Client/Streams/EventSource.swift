public import FoundationEssentials
import SallyportDeviceProtocol

/// The server-sent events of a request, read by the rules of the HTML standard's `EventSource`.
///
///     for try await event in session.events(from: url, reconnects: true) { print(event.type, event.data) }
///
/// Each loop makes a request of its own. Leaving the loop, or cancelling its Swift task, closes the connection.
public struct EventSource: Sendable, AsyncSequence {
  /// One event from the server.
  public struct Event: Sendable, Equatable {
    /// The value of the `event` field, or `message` if there is none.
    public var type: String
    /// The values of the `data` fields, joined by line feeds.
    public var data: String
    /// The last `id` that the server has given, in this event or an earlier one. It is what `Last-Event-ID` sends back.
    public var id: String?

    /// Makes an event, as for a test of the code that handles them.
    public init(type: String = "message", data: String, id: String? = nil) {
      self.type = type
      self.data = data
      self.id = id
    }

    /// Decodes the event's data as JSON.
    /// - Throws: A `DecodingError` if the data is not JSON of that type.
    public func decoded<Value: Decodable>(_ type: Value.Type, decoder: JSONDecoder = JSONDecoder()) throws -> Value {
      try decoder.decode(type, from: Data(data.utf8))
    }
  }

  /// An iterator over the events, which holds the connection.
  public struct AsyncIterator: AsyncIteratorProtocol {
    fileprivate let connection: EventSourceConnection

    /// Returns the next event, or nil when the stream has ended and is not reconnected.
    /// - Throws: A `ResponseError` if the status is not 200 or 204, or the content type not `text/event-stream`. A
    ///   `ClientError` with `tooLarge` for an event over the limit, or for a failure that is not followed by reconnecting.
    public mutating func next() async throws -> Event? {
      try await connection.next()
    }
  }

  let reconnects: Bool
  let maximumEventSize: Int
  /// The request's own `Last-Event-ID`, with which an app goes on from an earlier run.
  var lastEventID: String?
  var clock: any ClientClock
  /// Returns the task for a connection that goes on after the event with this ID.
  let makeTask: @Sendable (_ lastEventID: String?) -> SessionTask

  /// Makes an iterator, whose first call sends the request.
  public func makeAsyncIterator() -> AsyncIterator {
    AsyncIterator(connection: EventSourceConnection(to: self))
  }
}

extension Session {
  /// Returns the server-sent events at a URL. See `events(for:reconnects:maximumEventSize:)`.
  public func events(from url: URL, reconnects: Bool = false) -> EventSource {
    events(for: Request(url: url), reconnects: reconnects)
  }

  /// Returns the server-sent events of a request. The cache is not used, and `Accept` is set unless the request has it.
  /// - Parameters:
  ///   - request: The request. Its timeout is the longest that the server may be silent; a comment counts as data.
  ///   - reconnects: Whether the request is sent again, with `Last-Event-ID`, when a stream that was open ends, times out
  ///     or loses its connection. That happens after the server's `retry` time, or three seconds, and goes on until
  ///     the server answers 204 or an error comes that waiting won't cure.
  ///   - maximumEventSize: The most bytes in one line of the stream, and in one event's data.
  public func events(for request: Request, reconnects: Bool = false, maximumEventSize: Int = 16 << 20) -> EventSource {
    EventSource(
      reconnects: reconnects, maximumEventSize: maximumEventSize, lastEventID: request.headers["Last-Event-ID"],
      clock: clock
    ) { lastEventID in
      var request = request
      request.headers.complete(with: ["Accept": ServerSentEvent.mediaType])
      request.headers["Last-Event-ID"] = lastEventID
      request.cachePolicy = .reloadIgnoringLocalCacheData
      request.isStorable = false
      return self.task(with: request)
    }
  }
}

extension SessionTask {
  /// The server-sent events in this task's body, each of up to 16 MiB. They can be read once, and end with the body.
  /// To reconnect, use `Session.events(for:reconnects:maximumEventSize:)`.
  public var events: EventSource {
    EventSource(reconnects: false, maximumEventSize: 16 << 20, clock: loader.job.session.clock) { _ in self }
  }
}
