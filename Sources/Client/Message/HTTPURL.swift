package import FoundationEssentials
package import SallyportWire

/// The parts of a URL that an HTTP request needs.
package struct HTTPURL: Hashable, Sendable, CustomStringConvertible {
  private static let schemes: [String: Scheme] = ["http": .http, "ws": .http, "https": .https, "wss": .https]

  package let origin: Origin
  /// The path, with its query.
  let path: String

  package init(origin: Origin, path: String) {
    self.origin = origin
    self.path = path
  }

  /// Splits the URL's text (RFC 3986 §3), which Foundation has validated and percent-encoded already. `URLComponents`
  /// would do all of that again, for every request.
  package init(_ url: URL) throws(ClientError) {
    let text = url.absoluteString
    let whole = text.utf8Span.span
    let bytes = whole.extracting(first: whole.firstIndex(of: UInt8(ascii: "#")) ?? whole.count)
    guard let colon = bytes.firstIndex(of: .colon),
      let scheme = Self.schemes[String(bytes.extracting(first: colon)).lowercased()]
    else { throw ClientError(.badRequest, "the URL must start with https:// or http://") }

    let rest = bytes.extracting(droppingFirst: colon + "://".utf8.count)
    let queryStart = rest.firstIndex(of: UInt8(ascii: "?")) ?? rest.count
    let pathStart = rest.extracting(first: queryStart).firstIndex(of: UInt8(ascii: "/")) ?? queryStart
    let authority = rest.extracting(first: pathStart)
    let hostStart = authority.firstIndex(of: UInt8(ascii: "@")).map { $0 + 1 } ?? 0
    guard bytes.extracting(droppingFirst: colon).starts(with: "://"),
      let server = Endpoint(authority.extracting(droppingFirst: hostStart), defaultPort: scheme.defaultPort)
    else { throw ClientError(.badRequest, "the URL has no valid host and port; write a name in its ASCII form") }
    origin = Origin(scheme: scheme, server: server)
    path = (pathStart == queryStart ? "/" : "") + String(rest.extracting(droppingFirst: pathStart))
  }

  var host: Host { origin.server.host }
  var pathWithoutQuery: String { path.halves(at: "?").0 }
  package var description: String { "\(origin)\(path)" }
}

extension RequestHead {
  package init(_ method: String, _ target: HTTPURL, fields: Fields = Fields()) throws(ClientError) {
    self.init(fields: fields)
    self.method = Method(method.utf8Span.span)
    guard method.isToken, self.method != .connect else {
      throw ClientError(.badRequest, "\(method.debugDescription) is no method that a request can have")
    }
    let authority = target.origin.authority
    let path = target.path
    scheme = target.origin.scheme
    methodRange = self.fields.store(method.utf8Span.span)
    authorityRange = self.fields.store(authority.utf8Span.span)
    pathRange = self.fields.store(path.utf8Span.span)
  }

  package init(connectingTo server: Endpoint) {
    self.init()
    let authority = server.description
    method = .connect
    authorityRange = fields.store(authority.utf8Span.span)
  }
}
