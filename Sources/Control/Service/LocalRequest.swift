import SallyportCrypto
import SallyportProxy
import SallyportTransport
import SallyportWire

/// One request to an endpoint of the gateway's own, and the means to answer it.
struct LocalRequest {
  let method: Method
  let segments: [String]
  let fields: Fields
  let contentLength: Int?
  let stream: any IncomingStream
  let loop: EventLoop
  /// Who is calling, as the audit log names them.
  var actor = ""
  /// Whether the caller's token can change nothing. Answers say so, which lets the console leave out its buttons.
  var isReadOnly = false
  var onFailure: (LocalRequestError) -> Void = { _ in }
  private let query: [(name: String, value: String)]

  init(_ request: RequestHead, on stream: any IncomingStream, loop: EventLoop) {
    let target = Array(request.path).split(separator: UInt8(ascii: "?"), maxSplits: 1, omittingEmptySubsequences: false)
    method = request.method
    contentLength = request.contentLength
    // What is not UTF-8 names nothing, so no order goes to a mangled name.
    segments = target[0].split(separator: UInt8(ascii: "/")).map {
      String(validating: $0.percentDecoded, as: UTF8.self) ?? ""
    }
    query = target.dropFirst().flatMap { $0.split(separator: UInt8(ascii: "&")) }.map { parameter in
      // Forms and most libraries write a space as a plus.
      let parts = parameter.map { $0 == UInt8(ascii: "+") ? .space : $0 }
        .split(separator: UInt8(ascii: "="), maxSplits: 1, omittingEmptySubsequences: false)
        .map { String(decoding: $0.percentDecoded, as: UTF8.self) }
      return (parts[0], parts.dropFirst().first ?? "")
    }
    fields = request.fields
    self.stream = stream
    self.loop = loop
  }

  var bearerDigest: Digest? {
    fields.first(.authorization).flatMap { fields.credentials(at: $0, scheme: "bearer") }.map { Digest(of: fields[$0]) }
  }

  func field(_ lowercase: StaticString) -> String? {
    fields.all.first { fields[$0.name].equals(ignoringCase: lowercase) }.map { String(fields[$0.value]) }
  }

  /// An empty value counts as absent.
  func parameters(_ name: String) -> [String] {
    query.filter { $0.name == name }.map(\.value).filter { !$0.isEmpty }
  }

  func parameter(_ name: String) -> String? {
    parameters(name).first
  }

  /// `form` completes "The NAME must be ...".
  func parameter<Value>(_ name: String, _ form: String, parse: (String) -> Value?) throws(LocalRequestError) -> Value? {
    guard let text = parameter(name) else { return nil }
    guard let value = parse(text) else { throw LocalRequestError(400, "The \(name) must be \(form).") }
    return value
  }

  func number(_ name: String) throws(LocalRequestError) -> Int? {
    try parameter(name, "a whole number") { $0.utf8Span.span.decimalValue }
  }

  func answerFailure(of body: () throws(LocalRequestError) -> Void) {
    do {
      try body()
    } catch {
      onFailure(error)
      answer(error.status, error.sentence, field: error.field)
    }
  }

  func answer(_ status: Int, _ sentence: String, field: (name: StaticString, value: String)? = nil) {
    var head = ResponseHead(status: status)
    if let field { head.fields.append(field.name, field.value) }
    stream.answer(head, to: method, sentence: sentence)
  }

  func answer(type: String, body: Bytes, fields: [(name: StaticString, value: String)] = []) {
    var head = ResponseHead(status: 200)
    head.fields.append("Cache-Control", "no-store")
    if isReadOnly { head.fields.append("Sallyport-Access", "read-only") }
    for field in fields { head.fields.append(field.name, field.value) }
    stream.answer(head, to: method, type: type, body: body)
  }

  /// A member that is nil is left out.
  func answer(json value: some Encodable) {
    let line = value.json + [.lineFeed]
    answer(type: "application/json", body: line.span)
  }
}
