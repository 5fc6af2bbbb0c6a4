import FoundationEssentials
import SallyportWire

// Calls to the gateway's own endpoints.

extension Uplink {
  private static let largestAnswer = 16 << 20
  private static let patience: Interval = .seconds(30)

  /// Gives the exchange once its head says that the call succeeded.
  func open(_ method: String, _ path: String, fields: HeaderFields = [:], body: Data? = nil) async throws -> Exchange {
    let exchange = try await withinPatience { [self] in
      try await answer(toRepeatable: method != "POST") {
        let exchange = try await start { gateway in
          let target = Target(origin: Origin(scheme: .https, server: gateway), path: Self.endpoints + path)
          var head = try RequestHead(method, target, fields: fields.encoded())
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
    guard exchange.head?.isSuccess == true else { throw try await withinPatience { await exchange.refusal() } }
    return exchange
  }

  func call<Answer: Decodable>(_ method: String, _ path: String, body: (any Encodable)? = nil) async throws -> Answer {
    let exchange = try await open(method, path, body: body.map { try JSONEncoder().encode($0) })
    defer { exchange.close() }
    return try Answer(fromGateway: await withinPatience { try await exchange.readAll(upTo: Self.largestAnswer) })
  }

  private func withinPatience<Value: Sendable>(_ body: @escaping @Network () async throws -> Value) async throws
    -> Value
  {
    try await within(Self.patience, else: ClientError(.gatewayUnreachable, "the gateway did not answer in time"), body)
  }
}

/// For a call whose answer says nothing.
struct Nothing: Codable {}

extension Decodable {
  init(fromGateway json: Data) throws(ClientError) {
    do { self = try JSONDecoder().decode(Self.self, from: json) } catch {
      throw ClientError(.httpProtocolError, "the gateway's answer can't be read")
    }
  }
}
