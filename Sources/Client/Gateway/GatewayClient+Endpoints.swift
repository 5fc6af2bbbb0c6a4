package import FoundationEssentials
package import SallyportDeviceProtocol
import SallyportWire

// Calls to the gateway's own endpoints.

extension GatewayClient {
  private static let largestResponse = 16 << 20
  private static let callTimeout: Interval = .seconds(30)

  /// Starts a call, and returns its exchange once the response's head says that it succeeded.
  package func open(_ endpoint: DeviceEndpoint, query: String? = nil, headers: HeaderFields = [:], body: Data? = nil)
    async throws -> ClientExchange
  {
    let path = endpoint.path + (query.map { "?" + $0 } ?? "")
    let exchange = try await withCallTimeout { [self] in
      try await send(isRepeatable: endpoint.method != "POST") {
        let exchange = try await start { gateway in
          let target = HTTPURL(origin: Origin(scheme: .https, server: gateway), path: path)
          var head = try RequestHead(endpoint.method, target, fields: headers.encoded())
          head.contentLength = body?.count
          head.hasBody = body != nil
          return head
        }
        if let body {
          exchange.send(body)
          exchange.finish()
        }
        return exchange
      }
    }
    guard exchange.head?.isSuccess == true else { throw try await withCallTimeout { await exchange.readRefusal() } }
    return exchange
  }

  /// Makes a call, and returns the body of its successful response.
  func call(_ endpoint: DeviceEndpoint, query: String? = nil, body: Data?) async throws -> Data {
    let exchange = try await open(endpoint, query: query, body: body)
    defer { exchange.close() }
    return try await withCallTimeout { try await exchange.readAll(upTo: Self.largestResponse) }
  }

  private func withCallTimeout<Value: Sendable>(_ body: @escaping @NetworkActor () async throws -> Value) async throws
    -> Value
  {
    let error = ClientError(.gatewayUnreachable, "the gateway did not answer in time")
    return try await withTimeout(Self.callTimeout, throwing: error, body)
  }
}

extension ClientExchange {
  /// The outcome in the gateway's own member of `Proxy-Status`. It means nothing in a response from inside a tunnel.
  package var gatewayOutcome: String? { outcome(from: .gateway) }

  private func outcome(from proxy: ProxyStatus.Proxy) -> String? {
    guard let head, head.fields.contains(.proxyStatus) else { return nil }
    return ProxyStatus(parsing: HeaderFields(head.fields).values(for: "\(ProxyStatus.headerName)"), from: proxy)?
      .details
  }

  /// Reads the gateway's refusal as an error, and closes the exchange.
  /// - Parameter proxy: Whose outcome counts if the gateway has given none.
  package func readRefusal(orFrom proxy: ProxyStatus.Proxy = .gateway) async -> ClientError {
    defer { close() }
    let status = head?.status ?? 0
    let body = (try? await readAll(upTo: 4096)) ?? Data()
    let message = String(decoding: body, as: UTF8.self).prefix { !$0.isNewline }
    let outcome = gatewayOutcome ?? outcome(from: proxy)
    let code = outcome.map(ClientError.Code.init) ?? (status >= 500 ? .gatewayUnreachable : .refused)
    var error = ClientError(code, message.isEmpty ? "the gateway answered \(status)" : String(message))
    error.gatewayID = head.flatMap { HeaderFields($0.fields)[.id] }
    error.gatewayStatus = status
    return error
  }
}
