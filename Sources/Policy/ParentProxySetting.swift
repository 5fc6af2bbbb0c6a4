package import SallyportWire

/// A proxy through which a rule's servers are reached.
package struct ParentProxySetting: Hashable, Sendable {
  package let endpoint: Endpoint
  package let usesTLS: Bool
  /// The value of Proxy-Authorization.
  package let authorization: String?

  package init(endpoint: Endpoint, usesTLS: Bool, authorization: String? = nil) {
    self.endpoint = endpoint
    self.usesTLS = usesTLS
    self.authorization = authorization
  }
}
