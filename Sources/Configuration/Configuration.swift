package import SallyportCrypto
package import SallyportPolicy
package import SallyportWire

/// A configuration file and all the files that it names, read and checked.
package struct Configuration: Sendable {
  package struct DNS: Equatable, Sendable {
    /// Empty for the system's.
    package let servers: [SocketAddress]
    /// By normalised name: the system's hosts file, overlaid by `dns.hosts`.
    package let hosts: [String: [IPAddress]]
  }

  package struct Admin: Sendable {
    package let listen: SocketAddress
    /// By the SHA-256 of their tokens. Without any the API is off.
    package let administrators: [Digest: Administrator]
    /// Nil for plain HTTP.
    package let credential: Credential?
  }

  package struct Log: Equatable, Sendable {
    package enum Destination: Equatable, Sendable {
      case discarded
      case standardOutput
      case file(String)
    }

    package let transactions: Destination
    /// Whether logged URLs keep their queries, which often hold secrets.
    package let includesQueries: Bool
  }

  /// Of the file alone, without those that it names.
  package let digest: Digest
  package let listen: SocketAddress
  /// Nil for one on each core.
  package let workers: Int?
  /// Peers that start each connection with a PROXY header.
  package let loadBalancers: [IPRange]
  package let credential: Credential
  package let clientAuthorities: [Certificate]
  /// What each of them may name, by its key.
  package let authorityScopes: [Digest: [AuthorityScope]]
  package let revocations: Revocations
  package let directory: UserDirectory
  package let serverTrust: TrustAnchors
  package let blockedProtocols: BlockedProtocols
  package let accessList: AccessList
  /// Hosts that Sallyport's own clients reach around the gateway.
  package let directHosts: [HostPattern]
  /// What the gateway shows to a rule's servers, by the `ObjectIdentifier` of the rule.
  package let serverCredentials: [ObjectIdentifier: Credential]
  package let dns: DNS
  package let admin: Admin?
  package let registry: Registry?
  package let entitlements: Entitlements
  package let backend: Backend?
  package let channels: Channels
  package let assertions: Assertions
  package let kerberos: Kerberos?
  package let log: Log
  package let timeouts: Timeouts
  package let limits: Limits
  /// What is allowed but probably not meant, each as `FILE:LINE: what; the fix`.
  package let warnings: [String]
}
