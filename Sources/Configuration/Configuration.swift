package import SallyportCrypto
package import SallyportPolicy
package import SallyportWire

/// A configuration file and all the files that it names, read and checked.
package struct Configuration: Sendable {
  /// The `admin` section.
  package struct Admin: Sendable {
    package let listen: SocketAddress
    /// The administrators, by the SHA-256 of their tokens. Without these and `signIn` the API is off.
    package let administrators: [Digest: Administrator]
    package let signIn: ConsoleSignIn?
    /// Those whom the helpdesk can't act on, beside all who have access to the console.
    package let protected: Audience
    /// The listener's certificate and key. Nil for plain HTTP.
    package let credential: CertifiedKey?
  }

  /// The SHA-256 of the file alone, without those that it names.
  package let digest: Digest
  package let listen: SocketAddress
  /// The address at which devices and browsers reach `listen`.
  package let publicURL: Origin?
  /// The number of worker threads. Nil means one for each core.
  package let workers: Int?
  /// Peers that start each connection with a PROXY header.
  package let loadBalancers: [IPRange]
  let tls: CertificateAndKey
  package var credential: CertifiedKey { tls.loadedCredential }
  package let clientAuthorities: [Certificate]
  /// The users and groups that each client authority may name, by its key.
  package let authorityScopes: [Digest: [AuthorityScope]]
  package let revocations: Revocations
  package let userDirectory: UserDirectory
  package let serverTrust: TrustAnchors
  package let blockedProtocols: BlockedProtocols
  package let accessList: AccessList
  /// Hosts that Sallyport's own clients reach directly, bypassing the gateway.
  package let directHosts: [HostPattern]
  /// The client certificate that the gateway presents to a rule's servers, by the `ObjectIdentifier` of the rule.
  package let serverCredentials: [ObjectIdentifier: CertifiedKey]
  /// The operator's certificate that the gateway shows in place of a terminated rule's servers, by the same key.
  package let terminationCredentials: [ObjectIdentifier: CertifiedKey]
  /// The authority that signs for the other terminated rules.
  package let terminationAuthority: CertifiedKey?
  package let dns: DNS
  package let admin: Admin?
  package let registry: Registry?
  /// The history's settings, or nil if none is kept.
  package let history: History?
  package let directory: Directory?
  /// The portal's settings, or nil if there is no portal.
  package let portal: Portal?
  package let entitlements: Entitlements
  package let backend: Backend?
  package let channels: Channels
  package let assertions: Assertions
  package let kerberos: Kerberos?
  package let log: Log
  package let timeouts: Timeouts
  package let limits: Limits
  /// Warnings about settings that are allowed but probably not meant, each as `FILE:LINE: what; the fix`.
  package let warnings: [String]
  package let sources: SourceFiles
}
