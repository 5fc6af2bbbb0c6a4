package import SallyportCrypto
package import SallyportPolicy
import SallyportRegistry
package import SallyportWire

/// The parts of a configuration that commands inspect offline. It has no private key and gives no way back to a
/// `Configuration`, so a file that was loaded without its secrets can't be served.
package struct ConfigurationOutline: Sendable {
  package let listen: SocketAddress
  package let publicURL: Origin?
  /// The addresses of the listeners for devices, administrators and application servers.
  package let listeners: [SocketAddress]
  /// The gateway's own certificate. Nil if it was left unchecked.
  package let certificate: Certificate?
  package let clientAuthorities: [Certificate]
  package let userDirectory: UserDirectory
  package let blockedProtocols: BlockedProtocols
  package let accessList: AccessList
  package let hosts: [String: [IPAddress]]
  /// The registry's path, or its URL without a password. Nil without a registry.
  package let database: String?
  package let entitlements: Entitlements
  package let warnings: [String]
  /// The settings whose files were not looked at, in the file's order. Empty if the secrets were read.
  package let unchecked: [UncheckedSetting]

  package init(of configuration: Configuration, unchecked: [UncheckedSetting] = []) {
    listen = configuration.listen
    publicURL = configuration.publicURL
    listeners = [listen, configuration.admin?.listen, configuration.backend?.listen].compactMap(\.self)
    certificate = configuration.tls.chain.first
    clientAuthorities = configuration.clientAuthorities
    userDirectory = configuration.userDirectory
    blockedProtocols = configuration.blockedProtocols
    accessList = configuration.accessList
    hosts = configuration.dns.hosts
    database = configuration.registry?.database.description
    entitlements = configuration.entitlements
    warnings = configuration.warnings
    self.unchecked = unchecked.uniqued(by: \.self).sorted { ($0.line, $0.key) < ($1.line, $1.key) }
  }
}
