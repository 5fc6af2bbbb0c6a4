import FoundationEssentials
import SallyportClient
import SallyportDeviceProtocol
import SallyportTransport
import SallyportWire

/// The servers of a simulation: the responses that the test has scripted, and the requests that have arrived.
@NetworkActor final class SimulatedServers {
  typealias RequestHandler = @Sendable (SimulatedRequest) async throws -> SimulatedResponse
  typealias WebSocketHandler = @Sendable (SimulatedWebSocket) async throws -> Void

  enum Server: Sendable {
    case http(RequestHandler)
    case webSocket(WebSocketHandler)
  }

  struct Script: Sendable {
    let pattern: String
    let method: String?
    let server: Server

    func matches(_ request: SimulatedRequest, isUpgrade: Bool) -> Bool {
      if case .webSocket = server, !isUpgrade { return false }
      guard method == nil || method?.uppercased() == request.method else { return false }
      let url = request.url.absoluteString
      let pattern = pattern.hasPrefix("ws") ? "http" + pattern.dropFirst(2) : pattern
      if pattern.hasSuffix("*") { return url.hasPrefix(pattern.dropLast()) }
      // Written as the client writes it, which gives an empty path its slash and drops a default port.
      let whole = URL(string: pattern).flatMap { try? HTTPURL($0).description } ?? pattern
      return whole == url || whole == url.halves(at: "?").0
    }
  }

  private nonisolated let scripts: Locked<[Script]> = Locked([])
  private nonisolated let received: Locked<[SimulatedRequest]> = Locked([])
  private let clock: SimulatedClock
  private let arrived = LoopCondition()
  /// The number of requests that `nextRequest` has returned.
  private var returnedCount = 0

  nonisolated init(by clock: SimulatedClock) {
    self.clock = clock
  }

  nonisolated var requests: [SimulatedRequest] { received.withLock { $0 } }

  nonisolated func add(_ script: Script) {
    scripts.withLock { $0.append(script) }
  }

  func nextRequest() async throws -> SimulatedRequest {
    try await arrived.wait { requests.count > returnedCount }
    returnedCount += 1
    return requests[returnedCount - 1]
  }

  func serve(_ head: RequestHead, on exchange: SimulatedExchange) async throws {
    guard head.kind != .tunnel else {
      throw ClientError(.notAllowed, "the simulation carries only HTTP and WebSockets", gatewayStatus: 403)
    }
    let isUpgrade = head.kind == .upgrade
    let request = try SimulatedRequest(head, body: isUpgrade ? Data() : await exchange.readBody())
    received.withLock { $0.append(request) }
    arrived.notify()
    switch scripts.withLock({ $0.last { $0.matches(request, isUpgrade: isUpgrade) } })?.server {
    case .http(let handler): try await answer(request, to: head.method, using: handler, on: exchange)
    case .webSocket(let handler): try await accept(request, using: handler, on: exchange)
    case nil:
      let sentence = "the simulation has no response for \(request.method) \(request.url.absoluteString)"
      throw ClientError(.notAllowed, sentence, gatewayStatus: 403)
    }
  }

  private func accept(
    _ request: SimulatedRequest, using handler: @escaping WebSocketHandler, on exchange: SimulatedExchange
  )
    async throws
  {
    var headers = HeaderFields()
    headers["Sec-WebSocket-Protocol"] = request.headers["Sec-WebSocket-Protocol"]?.halves(at: ",").0
    // As over HTTP/2, where 200 stands for the switch.
    try exchange.sendHead(status: 200, headers: headers)
    let connection = ServerWebSocketConnection(on: exchange)
    let server = Task {
      do { try await handler(SimulatedWebSocket(connection, openedBy: request)) } catch { return exchange.reset() }
      await connection.close(code: 1000, reason: "")
    }
    defer { server.cancel() }
    try await connection.readUntilClosed()
    try exchange.end()
  }

  private func answer(
    _ request: SimulatedRequest, to method: Method, using handler: RequestHandler, on exchange: SimulatedExchange
  ) async throws {
    let arrival = clock.now
    let response = try await handler(request)
    // The test may have moved the clock while the handler ran.
    let remaining = arrival + response.delay - clock.now
    if remaining > .zero { try await clock.sleep(for: remaining) }
    let hasBody = !ResponseHead(status: response.status).forbidsBody(for: method)
    switch response.content {
    case .failure(let error): throw error
    case .silence: try await exchange.waitUntilClosed()
    case .data(let body):
      try exchange.sendHead(status: response.status, headers: response.headers, length: body.count)
      if hasBody { try await exchange.write(body) }
    case .chunks(let chunks):
      try exchange.sendHead(status: response.status, headers: response.headers)
      do { for try await chunk in chunks where hasBody { try await exchange.write(chunk) } } catch {
        return exchange.reset()
      }
    }
    try exchange.end(trailers: response.trailers)
  }
}

extension SimulatedRequest {
  fileprivate init(_ head: RequestHead, body: Data) throws(ClientError) {
    guard let scheme = head.scheme, let server = head.target,
      let url = URL(string: "\(Origin(scheme: scheme, server: server))\(String(head.path))")
    else { throw ClientError(.badRequest, "the request's URL can't be read") }
    var headers = HeaderFields(head.fields)
    headers["\(SallyportHeader.timing.name)"] = nil
    headers["Proxy-Authorization"] = nil
    self.init(method: String(head.methodName), url: url, headers: headers, body: body)
  }
}
