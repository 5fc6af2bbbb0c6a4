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
  /// Nil for plaintext.
  package var tls: TLSClientProfile?
  /// Nil leaves it to ALPN over TLS, and means HTTP/1.1 without.
  package var httpProtocol: HTTPProtocol?
  /// False for TLS that carries no HTTP, and so offers nothing by ALPN.
  package var namesProtocols = true
  /// Set for a connection that may serve only one caller.
  package var owner: Int?

  package init(to server: Endpoint, tls: TLSClientProfile? = nil, httpProtocol: HTTPProtocol? = nil) {
    self.server = server
    self.hop = server
    self.tls = tls
    self.httpProtocol = httpProtocol
  }

  /// The rest rarely tells two routes apart, so it is only compared.
  package func hash(into hasher: inout Hasher) {
    hasher.combine(server)
    if let owner { hasher.combine(owner) }
  }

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
