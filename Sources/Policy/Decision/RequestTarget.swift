package import SallyportWire

/// What a client asks for, as a person or a log writes it.
package struct RequestTarget: Hashable, Sendable, CustomStringConvertible {
  /// The forms that `init(_:)` accepts, for error messages.
  package static let forms = "HOST:PORT, a host, an http:// or https:// URL, or udp://HOST:PORT"

  private static let udpPrefix = "udp://"

  package let server: Endpoint
  /// The scheme of a forwarded request's URL, or nil for a tunnel or a UDP flow.
  package let scheme: Scheme?
  package let transport: TransportProtocol

  package init(_ server: Endpoint, scheme: Scheme? = nil) {
    self.server = server
    self.scheme = scheme
    transport = .tcp
  }

  /// Makes the target of a tunnel or of a UDP flow.
  package init(_ server: Endpoint, over transport: TransportProtocol) {
    self.server = server
    self.transport = transport
    scheme = nil
  }

  /// Parses a target. A bare host means a tunnel to port 443.
  package init?(_ text: String) {
    if text.prefix(Self.udpPrefix.count).lowercased() == Self.udpPrefix {
      guard let server = Endpoint(String(text.dropFirst(Self.udpPrefix.count))) else { return nil }
      self.init(server, over: .udp)
      return
    }
    let scheme: Scheme? = [.http, .https].first { text.prefix(8).lowercased().hasPrefix("\($0.rawValue)://") }
    let rest = text.utf8.dropFirst(scheme.map { $0.rawValue.utf8.count + 3 } ?? 0)
    let authority = String(decoding: scheme == nil ? rest : rest.prefix { !"/?#".utf8.contains($0) }, as: UTF8.self)
    let port = (scheme ?? .https).defaultPort
    guard let server = Host(authority).map({ Endpoint($0, port: port) }) ?? Endpoint(authority) else { return nil }
    self.init(server, scheme: scheme)
  }

  package var description: String {
    (transport == .udp ? Self.udpPrefix : scheme.map { "\($0.rawValue)://" } ?? "") + server.description
  }
}
