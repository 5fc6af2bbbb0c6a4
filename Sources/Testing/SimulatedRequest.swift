public import FoundationEssentials
public import SallyportClient

/// A request as it has reached a simulated server, with the session's cookies and headers and its whole body.
public struct SimulatedRequest: Sendable, Equatable {
  /// The method, such as `GET`.
  public let method: String
  /// The URL, with its query.
  public let url: URL
  /// The headers, without those that frame the body or are meant for the gateway.
  public let headers: HeaderFields
  /// The body, which is empty if there is none.
  public let body: Data

  /// Decodes the body as JSON.
  /// - Throws: `DecodingError` if it is no JSON of that type.
  public func json<Value: Decodable>(as type: Value.Type = Value.self, decoder: JSONDecoder = JSONDecoder()) throws
    -> Value
  {
    try decoder.decode(type, from: body)
  }
}
