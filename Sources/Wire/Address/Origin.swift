/// The scheme, host and port of a URL (RFC 6454). Connections, credentials and pushes belong to one origin.
package struct Origin: Hashable, Sendable, CustomStringConvertible {
  package let scheme: Scheme
  package let server: Endpoint

  package init(scheme: Scheme, server: Endpoint) {
    self.scheme = scheme
    self.server = server
  }

  /// The host, with the port unless that is the scheme's default.
  package var authority: String { server.port == scheme.defaultPort ? "\(server.host)" : "\(server)" }
  package var description: String { "\(scheme.rawValue)://\(authority)" }
}
