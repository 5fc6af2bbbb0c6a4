package import SallyportWire

/// What is kept of a server's verified chain, so that a later profile can judge the connection again.
package struct VerifiedServer: Sendable {
  /// The digest of each certificate's public key.
  let keys: [Digest]
  /// As opposed to one of the operator's own authorities.
  let isVouchedForBySystem: Bool
  package let version: TLSVersion?
  /// What ties a Kerberos token to this server's certificate.
  package let channelBinding: [UInt8]?
}
