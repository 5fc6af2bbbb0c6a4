import SallyportClient

// The servers behind the gateway. Redirects, cookies, the cache and challenges work on their responses as on real ones.

extension Simulation {
  /// Has every request for `url` answered with `response`. A request that nothing answers fails with `notAllowed`.
  /// - Parameters:
  ///   - url: A whole URL, which matches with any query unless it has one. With `*` at its end, it matches every URL that
  ///     starts like it. Where several match, the one that was given last answers.
  ///   - method: The one method to answer, or nil for all.
  ///   - response: The response.
  public func respond(to url: String, method: String? = nil, with response: SimulatedResponse) {
    respond(to: url, method: method) { _ in response }
  }

  /// Has a closure answer the requests for `url`, which is matched as for a fixed response.
  ///
  /// If the closure throws a `ClientError`, the request fails with its code and description. Any other error makes it
  /// fail with `localError`.
  public func respond(
    to url: String, method: String? = nil,
    using handler: @escaping @Sendable (SimulatedRequest) async throws -> SimulatedResponse
  ) {
    simulator.servers.add(.init(pattern: url, method: method, server: .http(handler)))
  }

  /// Has a closure play the server of each WebSocket that is opened at `url`, which is matched as for a response.
  ///
  /// The server chooses the first protocol that the app offers. When the closure returns, the server closes the
  /// WebSocket, and if it throws, the connection breaks.
  public func acceptWebSockets(
    at url: String, using handler: @escaping @Sendable (SimulatedWebSocket) async throws -> Void
  ) {
    simulator.servers.add(.init(pattern: url, method: nil, server: .webSocket(handler)))
  }

  /// The requests that have reached the servers, oldest first. One that the cache has answered is not among them.
  public var requests: [SimulatedRequest] { simulator.servers.requests }

  /// Returns the oldest request that this call has not returned before, and waits for one if there is none.
  /// - Throws: `ClientError` with the code `cancelled` if the task is cancelled, as by a test's time limit.
  @discardableResult public func nextRequest() async throws -> SimulatedRequest {
    try await simulator.servers.nextRequest()
  }
}
