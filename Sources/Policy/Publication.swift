package import SallyportWire

/// A rule's `publish`: its servers are also open to visitors, whose browsers have no proxy set and sign in.
package struct Publication: Sendable {
  /// The server's port, whichever the visitor has used.
  package let port: UInt16
  /// The other origins whose pages may send unsafe methods and open WebSockets.
  package let origins: Set<Origin>

  package init(port: UInt16, origins: Set<Origin> = []) {
    self.port = port
    self.origins = origins
  }
}

/// The session of a visitor at one published host.
package final class VisitorSession: Sendable {
  /// The digest of the secret in the visitor's cookie.
  package let digest: Digest
  package let userID: String
  package let host: Host
  /// When it ends, in seconds since 1970.
  package let expiry: Int

  package init(digest: Digest, userID: String, host: Host, expiry: Int) {
    self.digest = digest
    self.userID = userID
    self.host = host
    self.expiry = expiry
  }
}
