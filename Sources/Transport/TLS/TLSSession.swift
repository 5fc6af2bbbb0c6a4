package import SallyportCrypto
package import SallyportWire

/// The parameters that a finished handshake has negotiated.
package struct TLSSession {
  package let version: TLSVersion?
  package let cipherSuite: CipherSuite
  package let isHTTP2: Bool
  /// The name that the client asked for.
  package let serverName: Host?
  /// The client that a certificate names, verified in this handshake or in the one that it resumes.
  package let client: VerifiedPeer?
  package let isResumed: Bool
  /// The digests of the keys in a server's verified chain.
  let serverKeys: [Digest]
  /// The channel binding of a server's certificate.
  let channelBinding: [UInt8]?
}

/// What is kept of a server's verified chain, so that a later profile can check the connection again.
package struct VerifiedServer: Sendable {
  /// The digest of each certificate's public key.
  let keys: [Digest]
  /// Whether the chain leads to one of the system's authorities, as opposed to one of the operator's own.
  let isTrustedBySystem: Bool
  package let version: TLSVersion?
  /// What ties a Kerberos token to this server's certificate.
  package let channelBinding: [UInt8]?
}
