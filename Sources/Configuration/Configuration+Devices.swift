package import SallyportCrypto
package import SallyportPolicy
package import SallyportRegistry
package import SallyportWire

extension Configuration {
  /// Lengths of time are in seconds.
  package struct Registry: Sendable {
    package let database: RegistryLocation
    /// How long a node goes on from memory while a shared database is away.
    package let outageLimit: Int
    /// Signs the devices' certificates.
    package let authority: Credential
    /// Their certificates still count, and are renewed from `authority`.
    package let previousAuthorities: [Certificate]
    /// What devices are told to trust for the gateway.
    package let gatewayCertificates: [Certificate]
    /// The same in PEM form.
    package let gatewayAuthorities: [String]
    package let certificateLifetime: Int
    package let grace: Int
    package let keyLifetime: Int
    package let library: VersionPolicy
    /// How long a device may go unused, or without reaching a gateway, before it locks itself. Nil for any time.
    package let idleLock: Int?
    package let offlineLock: Int?

    package var authorities: [Certificate] { [authority.leaf] + previousAuthorities }
  }

  package struct Backend: Sendable {
    package let listen: SocketAddress
    /// Nil for plain HTTP.
    package let credential: Credential?
    /// Where callers must be, and who must have signed their certificates. Each is empty if it isn't demanded.
    package let networks: [IPRange]
    package let authorities: [Certificate]
  }

  /// Lengths of time are in seconds.
  package struct Assertions: Sendable {
    package let issuer: String
    package let lifetime: Int
    package let rotation: Int
  }

  /// Whom an admin token stands for.
  package struct Administrator: Sendable {
    package let name: String
    package let isReadOnly: Bool
  }
}
