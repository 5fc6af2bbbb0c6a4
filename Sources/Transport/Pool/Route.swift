package import SallyportWire

/// Where a connection leads and all that makes it trusted. A pooled connection serves only an equal route, and only
/// while its address is among those that the request may use.
package struct Route: Hashable, Sendable {
  /// The name that the server's certificate must have, and the port.
  package var server: Endpoint
  /// What is dialled: the server, a member of its cluster, or the parent.
  package var hop: Endpoint
  package var parent: ParentProxy?
  /// Whether the parent is asked for a tunnel, as opposed to being sent the requests.
  package var tunnelsThroughParent = false
  package var acceptsPushes = false
  /// The TLS profile, or nil for plaintext.
  package var tls: TLSClientProfile?
  /// The HTTP version. Nil leaves it to ALPN over TLS, and means HTTP/1.1 without TLS.
  package var httpProtocol: HTTPProtocol?
  /// Whether the handshake offers protocols by ALPN. It is false for TLS that carries no HTTP.
  package var usesALPN = true
  /// The id of the only client that the connection may serve, or nil if it is shared.
  package var owner: Int?

  package init(to server: Endpoint, tls: TLSClientProfile? = nil, httpProtocol: HTTPProtocol? = nil) {
    self.server = server
    self.hop = server
    self.tls = tls
    self.httpProtocol = httpProtocol
  }

  /// Hashes only the server and the owner. The rest rarely tells two routes apart, so it is only compared.
  package func hash(into hasher: inout Hasher) {
    hasher.combine(server)
    if let owner { hasher.combine(owner) }
  }

  /// The server against whose limit and share the connection counts. Each member of a cluster has its own.
  package var countedServer: Endpoint { parent == nil ? hop : server }

  var mayMultiplex: Bool { tls == nil ? httpProtocol == .h2c : httpProtocol != .http1 }
}

/// The bounds on connections to servers.
package struct OutgoingLimits: Sendable {
  let headSize: Int
  let idleTimeout: Interval
  let idleConnections: Int

  package init(headSize: Int, idleTimeout: Interval, idleConnections: Int) {
    self.headSize = headSize
    self.idleTimeout = idleTimeout
    self.idleConnections = idleConnections
  }
}
