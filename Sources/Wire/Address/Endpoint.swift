/// A host and a port.
package struct Endpoint: Hashable, Sendable, CustomStringConvertible {
  package let host: Host
  package let port: UInt16

  package init(_ host: Host, port: UInt16) {
    self.host = host
    self.port = port
  }

  package init?(_ authority: String, defaultPort: UInt16? = nil) {
    self.init(authority.utf8Span.span, defaultPort: defaultPort)
  }

  /// Parses `host:port`, or `host` alone if there is a default port. Fails on user information and on port 0.
  package init?(_ authority: Bytes, defaultPort: UInt16? = nil) {
    let bracket = authority.firstIndex(of: UInt8(ascii: "]")) ?? 0
    let colon = authority.firstIndex(of: .colon, from: bracket) ?? authority.count
    let digits = authority.extracting(droppingFirst: colon + 1)
    guard let host = Host(authority.extracting(first: colon)),
      let port = digits.isEmpty ? defaultPort : digits.decimalValue.flatMap(UInt16.init(exactly:)), port != 0
    else { return nil }
    self.init(host, port: port)
  }

  package var description: String { "\(host):\(port)" }
}
