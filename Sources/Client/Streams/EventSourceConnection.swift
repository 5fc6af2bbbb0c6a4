import FoundationEssentials
import SallyportDeviceCore
import SallyportDeviceProtocol
import SallyportMetrics
import SallyportWire

/// Reads the events for one loop over an `EventSource`, and reconnects if that was asked for.
final class EventSourceConnection {
  private static let longestDelay: Duration = .seconds(86400)
  /// The most of a refusal's body that its `ResponseError` holds.
  private static let errorBodyLimit = 64 << 10

  private let source: EventSource
  /// The task whose body is being read. Releasing it cancels it.
  private var task: SessionTask?
  private var parser: ServerSentEventParser
  private var hasOpened = false
  private var hasEnded = false
  private var retryDelay: Duration = .seconds(3)
  private var backoff = Backoff()

  init(to source: EventSource) {
    self.source = source
    parser = ServerSentEventParser(sizeLimit: source.maximumEventSize, lastEventID: source.lastEventID)
  }

  func next() async throws -> EventSource.Event? {
    while !hasEnded {
      do {
        if let event = try await nextOnConnection() { return event }
        hasEnded = hasEnded || !source.reconnects
      } catch let error as ClientError where source.reconnects && hasOpened && error.isTemporary {
        // A first request that fails is reported, so that a wrong address doesn't look like a quiet server.
      } catch {
        hasEnded = true
        task = nil
        throw error
      }
      task = nil
      if !hasEnded { try await waitToReconnect() }
    }
    return nil
  }

  /// Returns the next event of the current connection, which it opens if need be, or nil at that connection's end.
  private func nextOnConnection() async throws -> EventSource.Event? {
    if task == nil { task = try await open() }
    guard let task else { return nil }
    do {
      while true {
        if let event = try parser.next() {
          return EventSource.Event(
            type: event.name.rawValue, data: String(decoding: event.data, as: UTF8.self), id: parser.lastEventID)
        }
        guard let chunk = try await task.loader.read() else { return nil }
        parser.append(chunk)
      }
    } catch is SizeLimitExceeded {
      let error = ClientError(.tooLarge, "an event is larger than \(source.maximumEventSize) bytes")
      throw await task.loader.job.fail(with: error)
    }
  }

  /// Sends the request and checks its response. Returns nil if the server says with 204 that no events will come.
  private func open() async throws -> SessionTask? {
    let task = source.makeTask(parser.lastEventID)
    try await task.loader.takeBody()
    let response = try await task.response()
    guard response.status != 204 else {
      hasEnded = true
      await task.loader.job.end()
      return nil
    }
    guard response.status == 200 else {
      let body = await Self.errorBody(of: task)
      throw await Self.end(task, with: ResponseError(.unexpectedStatus, response: response, body: body))
    }
    guard response.headers["Content-Type"]?.halves(at: ";").0.lowercased() == ServerSentEvent.mediaType else {
      throw await Self.end(task, with: ResponseError(.unexpectedContentType, response: response))
    }
    hasOpened = true
    backoff = Backoff()
    return task
  }

  /// Ends a task whose response is no event stream, so that its record says why, and returns the error to throw.
  private static func end(_ task: SessionTask, with error: ResponseError) async -> ResponseError {
    await task.loader.job.end(with: ClientError(.httpProtocolError, error.description))
    return error
  }

  private static func errorBody(of task: SessionTask) async -> Data {
    var body = Data()
    while body.count < errorBodyLimit, let chunk = try? await task.loader.read() { body += chunk }
    return body.prefix(errorBodyLimit)
  }

  /// Waits for the server's `retry` time. The backoff keeps a time of 0 from making a busy loop, and spaces out attempts
  /// that fail.
  private func waitToReconnect() async throws {
    if let milliseconds = parser.retry { retryDelay = min(.milliseconds(milliseconds), Self.longestDelay) }
    parser = ServerSentEventParser(sizeLimit: source.maximumEventSize, lastEventID: parser.lastEventID)
    try await source.clock.sleep(for: max(retryDelay, backoff.next()))
  }
}

extension ClientError {
  /// Whether the network, the gateway or the server is down or busy, so that the same request may work later.
  fileprivate var isTemporary: Bool {
    let outcome = Outcome(rawValue: code.rawValue)
    return isOutage || isGatewayDown || code == .timedOut || outcome == .rateLimited || outcome == .kerberosUnavailable
  }
}
