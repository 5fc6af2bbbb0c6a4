/// The authorities that may vouch for a peer.
package struct TrustAnchors: Sendable {
  /// Whether the operating system's store counts too.
  package let includesSystem: Bool
  package let certificates: [Certificate]

  package init(includesSystem: Bool, certificates: [Certificate]) {
    self.includesSystem = includesSystem
    self.certificates = certificates
  }
}
