/// The scheme of a URL that the gateway forwards.
package enum Scheme: String, Sendable {
  case http, https

  package init?(_ text: Bytes) {
    if text.equals(ignoringCase: "http") {
      self = .http
    } else if text.equals(ignoringCase: "https") {
      self = .https
    } else {
      return nil
    }
  }

  package var defaultPort: UInt16 { self == .http ? 80 : 443 }
}

/// What a request asks a proxy to do.
package enum RequestKind: Sendable {
  /// To make the request, and relay its response.
  case forward
  /// To open a TCP connection and relay bytes: a plain CONNECT.
  case tunnel
  /// To make the request, and relay another protocol if the server switches to it, as for a WebSocket.
  case upgrade
  /// To relay UDP datagrams (RFC 9298). On the wire this is an upgrade to `connect-udp`.
  case udp

  /// Whether the bytes after an accepting response are no longer HTTP.
  package var switchesProtocols: Bool {
    switch self {
    case .forward: false
    case .tunnel, .upgrade, .udp: true
    }
  }
}

/// A request's head, the same for every version of HTTP. Framing and connection headers are properties of their own,
/// and are not in `fields`.
package struct RequestHead: Sendable {
  package var method: Method = .get
  /// The URL's scheme. It is nil for CONNECT, and for an HTTP/1 request in origin-form.
  package var scheme: Scheme?
  package var fields: Fields
  package var methodRange: Range<Int> = 0..<0
  package var authorityRange: Range<Int> = 0..<0
  package var pathRange: Range<Int> = 0..<0
  package var contentLength: Int?
  /// Whether anything may come between this head and the end of the message.
  package var hasBody = false
  /// The protocols that it offers to switch to, such as `websocket`. The switch comes after its body, if it has one.
  package var upgrade: String?
  /// Whether it arrived as HTTP/1.0, which `Via` must say.
  package var isHTTP10 = false
  /// Whether it has `TE: trailers`, which gRPC servers insist on.
  package var acceptsTrailers = false

  package init(fields: consuming Fields = Fields()) {
    self.fields = fields
  }

  package var kind: RequestKind {
    if method == .connect { return .tunnel }
    guard let upgrade else { return .forward }
    return upgrade.lowercased() == "connect-udp" ? .udp : .upgrade
  }

  package var methodName: Bytes {
    @_lifetime(borrow self) borrowing get {
      guard let name = method.name else { return fields[methodRange] }
      return name.bytes
    }
  }

  package var authority: Bytes {
    @_lifetime(borrow self) borrowing get { fields[authorityRange] }
  }

  /// The path, with its query.
  package var path: Bytes {
    @_lifetime(borrow self) borrowing get { fields[pathRange] }
  }

  /// The server that the request names, if it is one for a proxy.
  package var target: Endpoint? {
    method == .connect || scheme != nil ? Endpoint(authority, defaultPort: scheme?.defaultPort) : nil
  }

  /// Returns the value of `:protocol` or Upgrade, unless it would start a connection whose requests the gateway can't
  /// read.
  package static func acceptableUpgrade(_ name: Bytes) -> String? {
    // Anything but one name could be a list to the server, with such a protocol in it.
    guard !name.isEmpty, name.allSatisfy({ $0.isTokenCharacter || $0 == UInt8(ascii: "/") }) else { return nil }
    let hidesRequests =
      name.starts(ignoringCaseWith: "h2") || name.starts(ignoringCaseWith: "tls/")
      || name.starts(ignoringCaseWith: "http/")
    return hidesRequests ? nil : String(name)
  }
}
