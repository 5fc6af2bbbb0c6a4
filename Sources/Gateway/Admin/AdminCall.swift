import SallyportCrypto
import SallyportTransport
import SallyportWire

/// One request to the admin listener, and the means to answer it.
struct AdminCall {
  let method: Method
  let path: String
  let bearerDigest: Digest?
  private let query: [Substring]
  private let stream: any IncomingStream

  init(_ request: RequestHead, on stream: any IncomingStream) {
    let target = String(request.path).split(separator: "?", maxSplits: 1, omittingEmptySubsequences: false)
    method = request.method
    path = String(target[0])
    query = target.dropFirst().flatMap { $0.split(separator: "&") }
    let token = request.fields.first(.authorization).flatMap { request.fields.credentials(at: $0, scheme: "bearer") }
    bearerDigest = token.map { Digest(of: request.fields[$0]) }
    self.stream = stream
  }

  func parameter(_ name: String) -> Substring? {
    query.first { $0.hasPrefix(name + "=") }?.dropFirst(name.count + 1)
  }

  func answer(_ status: Int, _ sentence: String, field: (name: StaticString, value: String)? = nil) {
    var head = ResponseHead(status: status)
    if let field { head.fields.append(field.name, field.value) }
    stream.answer(head, to: method, sentence: sentence)
  }

  func answer(type: String, body: Bytes) {
    var head = ResponseHead(status: 200)
    head.fields.append("Cache-Control", "no-store")
    stream.answer(head, to: method, type: type, body: body)
  }
}
