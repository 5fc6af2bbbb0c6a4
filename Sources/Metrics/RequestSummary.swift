package import SallyportWire

/// A request's method and URL, which stay bytes until somebody reads the record.
package struct RequestSummary: Sendable {
  /// The limits at which a request's parts are truncated, which bound log lines and the recent records.
  private static let methodLimit = 64
  private static let authorityLimit = 512
  private static let pathLimit = 4096

  /// The method. Nil for a request too malformed to have one.
  package private(set) var method: Method?
  /// The method's name, then the URL.
  private var text: [UInt8] = []
  private var urlStart = 0

  package init() {}

  package var methodName: Bytes {
    @_lifetime(borrow self) borrowing get { text.span.extracting(first: urlStart) }
  }

  /// The URL, which for a tunnel or a UDP flow is `host:port`. Empty if the request had no valid target.
  package var url: Bytes {
    @_lifetime(borrow self) borrowing get { text.span.extracting(droppingFirst: urlStart) }
  }

  /// The host and port in the URL.
  package var server: Endpoint? {
    let scheme: Scheme? = url.starts(with: "http://") ? .http : url.starts(with: "https://") ? .https : nil
    let rest = url.extracting(droppingFirst: scheme.map { $0.rawValue.utf8.count + 3 } ?? 0)
    let end = rest.firstIndex(of: UInt8(ascii: "/")) ?? rest.count
    return Endpoint(rest.extracting(first: end), defaultPort: scheme?.defaultPort)
  }

  package mutating func recordMethod(of head: borrowing RequestHead) {
    method = head.method
    text.append(head.methodName.extracting(first: Self.methodLimit))
    urlStart = text.count
  }

  /// Records the URL. The request must have a valid target, which rules out credentials in the authority.
  package mutating func recordURL(of head: borrowing RequestHead, includingQuery: Bool) {
    recordURL(of: head, authority: head.authority, includingQuery: includingQuery)
  }

  /// Records the URL with `server` in place of the request's own authority.
  package mutating func recordURL(of head: borrowing RequestHead, at server: Endpoint, includingQuery: Bool) {
    let authority = head.scheme.map { Origin(scheme: $0, server: server).authority } ?? server.description
    recordURL(of: head, authority: authority.utf8Span.span, includingQuery: includingQuery)
  }

  @inline(__always) private mutating func recordURL(
    of head: borrowing RequestHead, authority: Bytes, includingQuery: Bool
  ) {
    let prefix: StaticString = head.scheme == nil ? "" : head.scheme == .http ? "http://" : "https://"
    let path = head.path.extracting(first: head.path.equals("*") ? 0 : Self.pathLimit)
    text.append(prefix.bytes)
    text.append(authority.extracting(first: Self.authorityLimit))
    let end = includingQuery ? nil : path.firstIndex(of: UInt8(ascii: "?"))
    text.append(path.extracting(first: end ?? path.count))
  }

  /// Records a request for a UDP flow as a tunnel's is recorded, whichever version of HTTP has carried it.
  package mutating func recordUDPFlow(to server: Endpoint?) {
    method = .connect
    text.append(contentsOf: "CONNECT".utf8)
    urlStart = text.count
    if let server { text.append(contentsOf: server.description.utf8) }
  }

  mutating func clear() {
    method = nil
    urlStart = 0
    text.removeAll(keepingCapacity: true)
  }
}
