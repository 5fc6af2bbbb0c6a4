import SallyportConfiguration
import SallyportCrypto
import SallyportDeviceProtocol
import SallyportProxy
import SallyportTransport
import SallyportWire

/// A request to one of the gateway's own endpoints, and the means to respond to it.
struct LocalRequest {
  let method: Method
  /// The host and port that the client has named.
  let authority: String
  /// The segments of the path, percent-decoded.
  let segments: [String]
  let fields: Fields
  let contentLength: Int?
  let stream: any IncomingStream
  let loop: EventLoop
  /// The administrator's name, for the audit log.
  var actor = ""
  /// The device's user or the server that sent it, or nil on the admin listener.
  var sender: Requester?
  /// The administrator's access. Responses name one that is not full, which lets the console leave out its buttons.
  var access: Configuration.Administrator.Access?
  /// Called with each error that is sent by `fail` or `catchingErrors`.
  var onFailure: (LocalRequestError) -> Void = { _ in }
  /// Sends errors in place of `respond(_:_:header:)`, for a protocol whose errors are not plain text.
  var sendError: ((LocalRequest, LocalRequestError) -> Void)?
  private let query: [(name: String, value: String)]
  private let authorityRange: Range<Int>
  private let targetRange: Range<Int>

  init(_ request: RequestHead, on stream: any IncomingStream, loop: EventLoop) {
    let target = Array(request.path).split(separator: UInt8(ascii: "?"), maxSplits: 1, omittingEmptySubsequences: false)
    method = request.method
    authority = String(request.authority)
    contentLength = request.contentLength
    // A segment that is not UTF-8 becomes empty, so that no action is applied to a mangled name.
    segments = target[0].split(separator: UInt8(ascii: "/")).map {
      String(validating: $0.percentDecoded, as: UTF8.self) ?? ""
    }
    query = target.dropFirst().flatMap(Self.formFields)
    fields = request.fields
    authorityRange = request.authorityRange
    targetRange = request.pathRange
    self.stream = stream
    self.loop = loop
  }

  /// Decodes a query, or the body of a form.
  static func formFields(in text: ArraySlice<UInt8>) -> [(name: String, value: String)] {
    text.split(separator: UInt8(ascii: "&")).map { field in
      // Forms and most libraries write a space as a plus.
      let parts = field.map { $0 == UInt8(ascii: "+") ? .space : $0 }
        .split(separator: UInt8(ascii: "="), maxSplits: 1, omittingEmptySubsequences: false)
        .map { String(decoding: $0.percentDecoded, as: UTF8.self) }
      return (parts[0], parts.dropFirst().first ?? "")
    }
  }

  /// The host that the client has named, if it has named a valid one.
  var host: Host? { Endpoint(fields[authorityRange], defaultPort: 443)?.host }
  /// The path with its query, as it was sent.
  var target: String { String(fields[targetRange]) }

  /// Whom its work counts against.
  var requester: Requester { sender ?? .administrator(actor) }

  /// The digest of the bearer token in `Authorization`.
  var bearerDigest: Digest? {
    fields.first(.authorization).flatMap { fields.credentials(at: $0, scheme: "bearer") }.map { Digest(of: fields[$0]) }
  }

  /// Returns the first value of a header.
  func header(_ lowercase: StaticString) -> String? {
    fields.first(named: lowercase).map { String(fields[$0]) }
  }

  /// Returns all values of a query parameter. An empty value counts as absent.
  func parameters(_ name: String) -> [String] {
    query.filter { $0.name == name }.map(\.value).filter { !$0.isEmpty }
  }

  func parameter(_ name: String) -> String? {
    parameters(name).first
  }

  /// Parses a query parameter. `form` completes the error message "The NAME must be ...".
  func parameter<Value>(_ name: String, _ form: String, parse: (String) -> Value?) throws(LocalRequestError) -> Value? {
    guard let text = parameter(name) else { return nil }
    guard let value = parse(text) else { throw LocalRequestError(400, "The \(name) must be \(form).") }
    return value
  }

  func number(_ name: String) throws(LocalRequestError) -> Int? {
    try parameter(name, "a whole number") { $0.utf8Span.span.decimalValue }
  }

  /// Runs `body`, and responds with the error if it throws one.
  func catchingErrors(_ body: () throws(LocalRequestError) -> Void) {
    do {
      try body()
    } catch {
      fail(with: error)
    }
  }

  func fail(with error: LocalRequestError) {
    onFailure(error)
    respond(error.status, error.message, header: error.header)
  }

  /// Responds with a line of plain text.
  func respond(_ status: Int, _ message: String, header: (name: StaticString, value: String)? = nil) {
    if let sendError { return sendError(self, LocalRequestError(status, message, header: header)) }
    var head = ResponseHead(status: status)
    if let header { head.fields.append(header.name, header.value) }
    stream.sendResponse(head, to: method, message: message)
  }

  /// Responds with a body.
  func respond(status: Int = 200, type: String, body: Bytes, headers: [(name: StaticString, value: String)] = []) {
    var head = ResponseHead(status: status)
    head.fields.append("Cache-Control", "no-store")
    if let access, access != .full { head.fields.append(.access, access.rawValue) }
    for header in headers { head.fields.append(header.name, header.value) }
    stream.sendResponse(head, to: method, type: type, body: body)
  }

  /// Responds with a value as JSON. A member that is nil is left out.
  func respond(json value: some Encodable) {
    let line = value.json + [.lineFeed]
    respond(type: "application/json", body: line.span)
  }
}

extension ResponseHead {
  /// The head of a response that carries server-sent events.
  static var eventStream: ResponseHead {
    var head = ResponseHead(status: 200)
    head.hasBody = true
    head.fields.append("Content-Type", ServerSentEvent.mediaType)
    head.fields.append("Cache-Control", "no-store")
    return head
  }
}
