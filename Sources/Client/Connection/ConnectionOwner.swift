package import SallyportWire

/// One session, or one connection to the agent, as the owner of connections that nobody else may use.
///
/// NTLM and Negotiate authenticate a connection. The gateway keeps such a connection to a server for the client connection
/// that authenticated it, so that client connection must not be the shared one either.
@NetworkActor package final class ConnectionOwner: Hashable {
  /// The most origins that are remembered. Beyond that, all of the owner's requests go on its own connections.
  private static let originLimit = 256

  /// The HTTP version of the owner's connections.
  nonisolated let httpProtocol: HTTPProtocol
  /// Whether it may have connections that must be closed with it.
  private(set) var hasConnections = false
  private var authenticatedOrigins: Set<Origin> = []

  package nonisolated init(httpProtocol: HTTPProtocol) {
    self.httpProtocol = httpProtocol
  }

  /// Whether the request must go on one of its own connections. Once one has authenticated, later ones to that origin
  /// must too, since they come without the credential. An owner that speaks HTTP/1.1 also keeps its upgrades, since
  /// HTTP/2 has no place for their method, their body or a response that declines.
  func claims(_ request: RequestHead, to origin: Origin) -> Bool {
    let isFull = authenticatedOrigins.count == Self.originLimit
    if request.authenticatesConnection, !isFull { authenticatedOrigins.insert(origin) }
    let isClaimed =
      isFull || authenticatedOrigins.contains(origin) || (request.upgrade != nil && httpProtocol == .http1)
    if isClaimed { hasConnections = true }
    return isClaimed
  }

  package nonisolated static func == (left: ConnectionOwner, right: ConnectionOwner) -> Bool { left === right }

  package nonisolated func hash(into hasher: inout Hasher) {
    hasher.combine(ObjectIdentifier(self))
  }
}
