public import FoundationEssentials
public import SallyportClient

/// What a simulated server does with a request.
public struct SimulatedResponse: Sendable {
  enum Content: Sendable {
    case data(Data)
    case chunks(AsyncThrowingStream<Data, any Error>)
    case failure(ClientError)
    case silence
  }

  /// A server that takes the request and never answers, for a test of a timeout or a cancellation.
  public static let noAnswer = SimulatedResponse(content: .silence)

  /// The HTTP status.
  public var status = 200
  /// The headers. The simulation writes `Content-Length` itself.
  public var headers: HeaderFields = [:]
  /// The fields that follow the body.
  public var trailers: HeaderFields = [:]
  private(set) var content: Content
  private(set) var delay = Duration.zero

  /// Makes a response with a whole body.
  public init(status: Int = 200, headers: HeaderFields = [:], body: Data = Data()) {
    self.status = status
    self.headers = headers
    content = .data(body)
  }

  private init(content: Content) {
    self.content = content
  }

  /// Makes a response of plain text, unless the headers name another type.
  public static func text(_ text: String, status: Int = 200, headers: HeaderFields = [:]) -> SimulatedResponse {
    SimulatedResponse(status: status, headers: headers, body: Data(text.utf8)).typed("text/plain; charset=utf-8")
  }

  /// Makes a response of JSON.
  /// - Throws: `EncodingError` if the value can't be encoded.
  public static func json(
    _ value: some Encodable, status: Int = 200, headers: HeaderFields = [:], encoder: JSONEncoder = JSONEncoder()
  ) throws -> SimulatedResponse {
    SimulatedResponse(status: status, headers: headers, body: try encoder.encode(value)).typed("application/json")
  }

  /// Makes a redirect to a URL, which may be relative.
  public static func redirect(to location: String, status: Int = 302) -> SimulatedResponse {
    SimulatedResponse(status: status, headers: ["Location": location])
  }

  /// Makes a response whose body arrives as the test yields it. If the stream throws, the connection breaks.
  ///
  /// A stream can be read only once, so a server that is asked again must make a new one in a closure.
  public static func stream(
    _ chunks: AsyncThrowingStream<Data, any Error>, status: Int = 200, headers: HeaderFields = [:]
  ) -> SimulatedResponse {
    var response = SimulatedResponse(status: status, headers: headers)
    response.content = .chunks(chunks)
    return response
  }

  /// Makes the request fail with this code, such as `notAllowed`, `connectionRefused` or `tlsCertificateError`.
  public static func failure(_ code: ClientError.Code) -> SimulatedResponse {
    failure(ClientError(code, "the simulation has made the request fail with \(code.rawValue)"))
  }

  static func failure(_ error: ClientError) -> SimulatedResponse {
    SimulatedResponse(content: .failure(error))
  }

  /// Returns this response, to be sent once the simulation's clock has advanced so far after the request.
  public func delayed(by delay: Duration) -> SimulatedResponse {
    var response = self
    response.delay = delay
    return response
  }

  private func typed(_ mediaType: String) -> SimulatedResponse {
    var response = self
    response.headers["Content-Type"] = headers["Content-Type"] ?? mediaType
    return response
  }
}
