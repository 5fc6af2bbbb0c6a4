public import FoundationEssentials

/// The error for a response that has arrived, and is not what the call needs. Only the calls that interpret a body throw
/// it: `decoded` and `events`. To the others, every status is a response.
public struct ResponseError: Error, Sendable, LocalizedError, CustomStringConvertible {
  /// What is wrong with a response.
  public enum Kind: Sendable {
    /// The status is not one of success.
    case unexpectedStatus
    /// The `Content-Type` is not the one that the call reads.
    case unexpectedContentType
    /// The body is not JSON of the type that was asked for.
    case decodingFailed
  }

  /// What is wrong with the response.
  public let kind: Kind
  /// The response's URL, status and headers.
  public let response: Response
  /// The response's body, which often says why the server refused. From an event stream, it is the first 64 KiB for
  /// `unexpectedStatus`, and otherwise empty.
  public let body: Data
  /// The decoder's error, for `decodingFailed`.
  public let underlyingError: (any Error)?

  /// Makes an error, as for a test of the code that handles them.
  public init(_ kind: Kind, response: Response, body: Data = Data(), underlyingError: (any Error)? = nil) {
    self.kind = kind
    self.response = response
    self.body = body
    self.underlyingError = underlyingError
  }

  /// One line for a person. It names the URL without its query, and may quote a value that could not be decoded.
  public var description: String {
    let answer = "\(response.url.redacted) answered with status \(response.status)"
    let sentence =
      switch kind {
      case .unexpectedStatus: answer
      case .unexpectedContentType: "\(answer) and the wrong content type: \(response.headers["Content-Type"] ?? "none")"
      case .decodingFailed: "\(answer) and a body that can't be decoded" + (decodingProblem.map { ": \($0)" } ?? "")
      }
    return sentence.logLine
  }

  /// The same line as `description`, which `localizedDescription` gives too.
  public var errorDescription: String? { description }

  /// What the decoder found wrong, and where in the JSON.
  private var decodingProblem: String? {
    func place(_ path: [any CodingKey]) -> String {
      "$" + path.map { key in key.intValue.map { "[\($0)]" } ?? ".\(key.stringValue)" }.joined()
    }
    switch underlyingError as? DecodingError {
    case .keyNotFound(let key, let context):
      return "\(place(context.codingPath + [key])) is missing"
    case .typeMismatch(_, let context), .valueNotFound(_, let context), .dataCorrupted(let context):
      return "at \(place(context.codingPath)): \(context.debugDescription)"
    default:
      return underlyingError.map { "\($0)" }
    }
  }
}
