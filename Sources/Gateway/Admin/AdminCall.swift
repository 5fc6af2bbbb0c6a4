import FoundationEssentials
import SallyportCrypto
import SallyportTransport
import SallyportWire

/// Why a call is not served.
struct AdminError: Error {
  let status: Int
  let sentence: String
  let field: (name: StaticString, value: String)?

  init(_ status: Int, _ sentence: String, field: (name: StaticString, value: String)? = nil) {
    (self.status, self.sentence, self.field) = (status, sentence, field)
  }
}

/// One request to the admin listener, and the means to answer it.
struct AdminCall {
  let method: Method
  let segments: [Substring]
  let bearerDigest: Digest?
  private let query: [URLQueryItem]
  private let stream: any IncomingStream

  init(_ request: RequestHead, on stream: any IncomingStream) {
    let target = String(request.path).split(separator: "?", maxSplits: 1, omittingEmptySubsequences: false)
    method = request.method
    segments = target[0].split(separator: "/")
    // Forms and most libraries write a space as a plus.
    query = target.dropFirst().flatMap { URLComponents(string: "?" + $0.replacing("+", with: "%20"))?.queryItems ?? [] }
    let token = request.fields.first(.authorization).flatMap { request.fields.credentials(at: $0, scheme: "bearer") }
    bearerDigest = token.map { Digest(of: request.fields[$0]) }
    self.stream = stream
  }

  /// An empty value counts as absent.
  func parameters(_ name: String) -> [String] {
    query.filter { $0.name == name }.compactMap(\.value).filter { !$0.isEmpty }
  }

  func parameter(_ name: String) -> String? {
    parameters(name).first
  }

  /// `form` completes "The NAME must be ...".
  func parameter<Value>(_ name: String, _ form: String, parse: (String) -> Value?) throws(AdminError) -> Value? {
    guard let text = parameter(name) else { return nil }
    guard let value = parse(text) else { throw AdminError(400, "The \(name) must be \(form).") }
    return value
  }

  func number(_ name: String) throws(AdminError) -> Int? {
    try parameter(name, "a whole number") { $0.utf8Span.span.decimalValue }
  }

  func answer(_ status: Int, _ sentence: String, field: (name: StaticString, value: String)? = nil) {
    var head = ResponseHead(status: status)
    if let field { head.fields.append(field.name, field.value) }
    stream.answer(head, to: method, sentence: sentence)
  }

  func answer(type: String, body: Bytes, fields: [(name: StaticString, value: String)] = []) {
    var head = ResponseHead(status: 200)
    head.fields.append("Cache-Control", "no-store")
    for field in fields { head.fields.append(field.name, field.value) }
    stream.answer(head, to: method, type: type, body: body)
  }

  /// A member that is nil is left out.
  func answer(json value: some Encodable) {
    let encoder = JSONEncoder()
    encoder.outputFormatting = [.sortedKeys, .withoutEscapingSlashes]
    guard let json = try? encoder.encode(value) else { return answer(500, "The answer cannot be put into JSON.") }
    let line = Array(json) + [.lineFeed]
    answer(type: "application/json", body: line.span)
  }
}
