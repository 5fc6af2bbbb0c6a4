public import FoundationEssentials

// The calls that send and receive `Codable` values as JSON.

private let jsonMediaType = "application/json"

extension Request {
  /// Makes a request whose body is a value in JSON. Its `Content-Type` is `application/json`, unless `headers` has one.
  /// - Throws: An `EncodingError` if the value has no JSON form, such as an infinite number.
  public init(
    url: URL, method: String = "POST", headers: HeaderFields = [:], json value: some Encodable,
    encoder: JSONEncoder = JSONEncoder()
  ) throws {
    self.init(url: url, method: method, headers: headers, body: .data(try encoder.encode(value)))
    self.headers.complete(with: ["Content-Type": jsonMediaType])
  }
}

extension Session {
  /// Fetches a URL, and decodes its body as JSON.
  /// - Throws: What `decoded(_:for:decoder:)` throws: a `ResponseError` or a `ClientError`.
  public func decoded<Value: Decodable & Sendable>(
    _ type: Value.Type, from url: URL, decoder: JSONDecoder = JSONDecoder()
  ) async throws -> (Value, Response) {
    try await decoded(type, for: Request(url: url), decoder: decoder)
  }

  /// Sends a request, and decodes the response's body as JSON, whatever its `Content-Type` says. The request accepts
  /// `application/json`, unless it or the session has an `Accept` header.
  /// - Throws: A `ResponseError`, which holds the response and its body: `unexpectedStatus` if the status is not 2xx, and
  ///   `decodingFailed` if the body is not JSON of that type. A `ClientError` as from `data(for:)`.
  public func decoded<Value: Decodable & Sendable>(
    _ type: Value.Type, for request: Request, decoder: JSONDecoder = JSONDecoder()
  ) async throws -> (Value, Response) {
    var request = request
    request.defaultHeaders["Accept"] = jsonMediaType
    return try await task(with: request).decoded(type, decoder: decoder)
  }
}

extension SessionTask {
  /// Reads the whole body, and decodes it as JSON.
  /// - Throws: A `ResponseError`, which holds the response and its body: `unexpectedStatus` if the status is not 2xx, and
  ///   `decodingFailed` if the body is not JSON of that type. A `ClientError` as from `data()`.
  public func decoded<Value: Decodable & Sendable>(_ type: Value.Type, decoder: JSONDecoder = JSONDecoder())
    async throws -> (Value, Response)
  {
    let (body, response) = try await data()
    guard (200..<300).contains(response.status) else {
      throw ResponseError(.unexpectedStatus, response: response, body: body)
    }
    do {
      return (try decoder.decode(type, from: body), response)
    } catch {
      throw ResponseError(.decodingFailed, response: response, body: body, underlyingError: error)
    }
  }
}

extension WebSocket {
  /// Sends a value in JSON, as a text message.
  /// - Throws: An `EncodingError` if the value has no JSON form, or a `ClientError` as from `send(_:)`.
  public func send(json value: some Encodable & Sendable, encoder: JSONEncoder = JSONEncoder()) async throws {
    try await send(.text(String(decoding: encoder.encode(value), as: UTF8.self)))
  }

  /// Returns the next message decoded as JSON, or nil once the WebSocket is closed.
  /// - Throws: A `DecodingError` if the message is not JSON of that type, after which the next one can still be received.
  ///   A `ClientError` as from `receive()`.
  public func receive<Value: Decodable & Sendable>(_ type: Value.Type, decoder: JSONDecoder = JSONDecoder())
    async throws -> Value?
  {
    try await receive()?.decoded(type, decoder: decoder)
  }
}

extension WebSocket.Message {
  /// Decodes a text or binary message as JSON.
  /// - Throws: A `DecodingError` if the message is not JSON of that type.
  public func decoded<Value: Decodable>(_ type: Value.Type, decoder: JSONDecoder = JSONDecoder()) throws -> Value {
    switch self {
    case .text(let text): try decoder.decode(type, from: Data(text.utf8))
    case .data(let data): try decoder.decode(type, from: data)
    }
  }
}
