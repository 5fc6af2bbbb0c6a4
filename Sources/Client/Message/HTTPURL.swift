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

  package init(_ url: URL) throws(ClientError) {
    guard let parts = URLComponents(url: url, resolvingAgainstBaseURL: true),
      let scheme = Self.schemes[parts.scheme?.lowercased() ?? ""]
    else { throw ClientError(.badRequest, "the URL must start with https:// or http://") }
    // A port with too many digits for an Int must not pass for none.
    guard let host = parts.encodedHost.flatMap({ Host($0) }), parts.port != nil || parts.rangeOfPort?.isEmpty != false,
      let port = UInt16(exactly: parts.port ?? Int(scheme.defaultPort)), port != 0
    else { throw ClientError(.badRequest, "the URL has no valid host and port; write a name in its ASCII form") }
    origin = Origin(scheme: scheme, server: Endpoint(host, port: port))
    path =
      (parts.percentEncodedPath.isEmpty ? "/" : parts.percentEncodedPath)
      + (parts.percentEncodedQuery.map { "?" + $0 } ?? "")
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
