import FoundationEssentials
import SallyportWire

// Calls to the gateway's own endpoints.

extension Uplink {
  private static let largestAnswer: Int = 16 << 20
  private static let patience: Interval = .seconds(30)

  /// Gives the exchange once its head says that the call succeeded.
  func open(_ method: String, _ path: String, fields: HeaderFields = [:], body: Data? = nil) async throws -> Exchange {
    let exchange = try await withinPatience { [self] in
      try await answer(toRepeatable: method != "POST") {
        let exchange = try await start { gateway in
          let target = Target(origin: Origin(.https, gateway), path: Self.endpoints + path)
          var head = try RequestHead(method, target, fields: fields.encoded())
          (head.contentLength, head.hasBody) = (body?.count, body != nil)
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

/// Cancels `body` when the time is up.
@Network func within<Value: Sendable>(
  _ limit: Interval, else lateness: ClientError, _ body: @escaping @Network () async throws -> Value
) async throws -> Value {
  let (task, countdown) = (Task { try await body() }, Countdown())
  var isLate = false
  countdown.start(limit) {
    isLate = true
    task.cancel()
  }
  defer { countdown.cancel() }
  do {
    return try await withTaskCancellationHandler(operation: { try await task.value }, onCancel: task.cancel)
  } catch {
    throw isLate ? lateness : error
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

extension ClientError {
  /// Whether a gateway that works has said no.
  var isVerdict: Bool { gatewayStatus != nil && !isOfAbsentGateway }

  var isOfAbsentGateway: Bool { code == .gatewayUnreachable || code == .registryUnavailable }
}

extension Exchange {
  /// The outcome in the gateway's own member of `Proxy-Status`. It means nothing in a response from inside a tunnel.
  package var gatewayOutcome: String? {
    guard let head, head.fields.contains(.proxyStatus) else { return nil }
    let members = HeaderFields(head.fields).members(of: "Proxy-Status").map {
      $0.split(outsideQuotesAt: ";").map(\.parameter)
    }
    return members.first { $0.first?.name == "sallyport" }?.first { $0.name == "details" }?.value
  }

  /// Reads the gateway's sentence, and closes the exchange.
  func refusal() async -> ClientError {
    defer { close() }
    let status = head?.status ?? 0
    let sentence = (try? await readAll(upTo: 4096)).map { String(decoding: $0, as: UTF8.self).prefix { !$0.isNewline } }
    let code = gatewayOutcome.map(ClientError.Code.init) ?? (status >= 500 ? .gatewayUnreachable : .refused)
    var error = ClientError(
      code, sentence?.isEmpty == false ? String(sentence ?? "") : "the gateway answered \(status)")
    error.gatewayID = head.flatMap { HeaderFields($0.fields)["Sallyport-Id"] }
    error.gatewayStatus = status
    return error
  }
}
