import SallyportWire

/// The settings for connecting to a parent proxy. Pools tell parents apart by identity.
package final class ParentProxy: Hashable, Sendable {
  /// The TLS profile, or nil for plaintext.
  package let tls: TLSClientProfile?
  private let authorization: String?

  package init(tls: TLSClientProfile?, authorization: String?) {
    self.tls = tls
    self.authorization = authorization
  }

  /// Whether both have the same credentials, and both or neither use TLS.
  package func hasSameSettings(as other: ParentProxy) -> Bool {
    authorization == other.authorization && (tls == nil) == (other.tls == nil)
  }

  func authorize(_ request: consuming RequestHead) -> RequestHead {
    if let authorization { request.fields.append("Proxy-Authorization", authorization) }
    return request
  }

  package static func == (left: ParentProxy, right: ParentProxy) -> Bool { left === right }

  package func hash(into hasher: inout Hasher) {
    hasher.combine(ObjectIdentifier(self))
  }
}
