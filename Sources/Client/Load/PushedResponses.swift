import SallyportWire

/// Responses that servers have pushed, until a task asks for them. Each holds what its stream's window lets through, and
/// the rest comes when it is read.
@NetworkActor final class PushedResponses {
  private struct Entry {
    let exchange: ClientExchange
    let method: Method
    let promised: HeaderFields
    let authorization: String?
    let expiry: Instant
  }

  private static let limit = 200
  private static let lifetime: Interval = .seconds(30)

  private var entries: [HTTPURL: Entry] = [:]
  private let timer = LoopTimer()

  nonisolated init() {}

  /// Keeps a pushed response, if it is for a GET or a HEAD and for the origin that was asked (RFC 9113 §8.4).
  func add(_ exchange: ClientExchange, for promise: RequestHead, causedBy request: Request, to origin: Origin) {
    let target = HTTPURL(origin: origin, path: String(promise.path))
    guard promise.method == .get || promise.method == .head, promise.scheme == origin.scheme,
      promise.target == origin.server, entries.count < Self.limit || entries[target] != nil
    else { return exchange.close() }
    if entries.isEmpty { timer.start(after: Self.lifetime, action: expire) }
    let entry = Entry(
      exchange: exchange, method: promise.method, promised: HeaderFields(promise.fields),
      authorization: request.headers["Authorization"], expiry: .now + Self.lifetime)
    entries.updateValue(entry, forKey: target)?.exchange.close()
  }

  /// Takes the push that matches a request, if there is one. A push answers one request, even while it is still
  /// arriving.
  func claim(for request: Request, to target: HTTPURL) async -> ClientExchange? {
    // A push would show the resource as it was before this request changed it.
    if !["GET", "HEAD", "OPTIONS"].contains(request.method) { entries.removeValue(forKey: target)?.exchange.close() }
    let isPlain = ["Range", "If-None-Match", "If-Modified-Since"].allSatisfy { request.headers[$0] == nil }
    guard let entry = entries[target], entry.method == Method(request.method.utf8Span.span), request.body == nil,
      isPlain, entry.authorization == request.headers["Authorization"]
    else { return nil }
    entries[target] = nil
    guard let head = try? await entry.exchange.response(), entry.exchange.failure == nil || entry.exchange.hasEnded,
      matchesVary(HeaderFields(head.fields), promisedFor: entry.promised, request)
    else {
      entry.exchange.close()
      return nil
    }
    return entry.exchange
  }

  func removeAll() {
    for entry in entries.values { entry.exchange.close() }
    entries = [:]
    timer.cancel()
  }

  private func matchesVary(_ response: HeaderFields, promisedFor promised: HeaderFields, _ request: Request) -> Bool {
    response.members(of: "Vary").allSatisfy { name in
      // Servers leave this header out of their promises, and a body that is not compressed suits every request.
      let isUncompressed = name.lowercased() == "accept-encoding" && response["Content-Encoding"] == nil
      return name != "*" && (isUncompressed || promised[name] == request.headers[name])
    }
  }

  private func expire() {
    let now = Instant.now
    for (target, entry) in entries where entry.expiry <= now { entries.removeValue(forKey: target)?.exchange.close() }
    if let next = entries.values.map(\.expiry).min() { timer.start(after: next - now, action: expire) }
  }
}
