package import SallyportCrypto
package import SallyportPolicy
package import SallyportRegistry
package import SallyportWire

extension Configuration {
  /// The `registry` section. Durations are in seconds.
  package struct Registry: Sendable {
    package let database: RegistryLocation
    /// The time for which a node keeps serving from memory while a shared database is down.
    package let outageLimit: Int
    /// The certificate authority that signs the devices' certificates.
    let ca: CertificateAndKey
    /// The RSA certificate to which SCEP clients encrypt, and which signs the replies. Nil if SCEP is off.
    let scep: CertificateAndKey?
    /// Earlier authorities. The certificates that they signed are still accepted, and are renewed from `authority`.
    package let previousAuthorities: [Certificate]
    /// The certificates that devices are told to trust for the gateway.
    package let gatewayCertificates: [Certificate]
    /// `gatewayCertificates` in PEM form.
    package let gatewayAuthorities: [String]
    package let certificateLifetime: Int
    /// The lifetime of a certificate that is issued by SCEP. Such a device runs none of our code, and rarely renews.
    package let scepLifetime: Int
    package let grace: Int
    package let keyLifetime: Int
    package let library: VersionPolicy
    /// The compliance rules, or nil if there are none.
    package let compliance: CompliancePolicy?
    /// The settings for devices' activity logs, or nil if they keep none.
    package let deviceLogs: DeviceLogs?
    /// The times for which a device may go unused, or without reaching a gateway, before it locks itself. Nil means no
    /// limit.
    package let idleLock: Int?
    package let offlineLock: Int?
    package let storePassword: StorePasswordPolicy?
    /// Nil unless an app may vouch for others, unlock them or provide a service to them.
    package let localApps: LocalApps?

    /// Whether a policy is on that the library's first release can't follow.
    var needsCurrentLibrary: Bool { storePassword != nil || compliance?.isEnforced == true }

    package var authority: CertifiedKey { ca.loadedCredential }
    package var authorities: [Certificate] { ca.chain.prefix(1) + previousAuthorities }
    package var scepCredential: CertifiedKey? { scep?.loadedCredential }

    /// The SCEP certificate and its issuers. A device CA is among them only if it is one, since Apple's client picks
    /// from several certificates only those that form a chain.
    package var scepChain: [Certificate] {
      guard let chain = scep?.chain, let top = chain.last else { return [] }
      guard !top.isSelfSigned else { return chain }
      let candidates = [ca.chain] + previousAuthorities.map { [$0] }
      return chain + (candidates.first { $0.first.map(top.isSigned) == true } ?? [])
    }
  }

  /// What the apps on one machine need in order to work together, beside their entries in `apps`.
  package struct LocalApps: Sendable {
    /// The ids in `registry.authentication_delegates`, in the order of their rank.
    package let delegates: [String]
    /// The device CA and the previous ones, in PEM form.
    package let authorities: [String]
  }

  /// The `backend` section: the listener that application servers call.
  package struct Backend: Sendable {
    package let listen: SocketAddress
    /// The listener's certificate and key. Nil for plain HTTP.
    package let credential: CertifiedKey?
    /// The networks that callers must be in, and the authorities that must have signed their certificates. Each is
    /// empty if it isn't required.
    package let networks: [IPRange]
    package let authorities: [Certificate]
  }

  /// The `assertions` section. Durations are in seconds.
  package struct Assertions: Sendable {
    package let issuer: String
    package let lifetime: Int
    package let rotation: Int
  }

  /// The holder of an admin token, or of a session in the console.
  package struct Administrator: Sendable {
    /// What an administrator may do. Each may do all that those after it may.
    package enum Access: String, CaseIterable, Sendable {
      case full
      /// Also blocks devices, and issues keys without groups, for users who exist and are not protected.
      case helpdesk
      case readOnly = "read-only"
    }

    package let name: String
    package let access: Access

    package init(name: String, access: Access) {
      self.name = name
      self.access = access
    }
  }
}
