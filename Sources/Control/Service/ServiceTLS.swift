package import SallyportConfiguration
import SallyportCrypto
import SallyportPolicy
import SallyportTransport

/// The TLS settings of the admin and backend listeners, under one configuration.
package struct ServiceTLS: Sendable {
  /// The admin listener's profile, or nil for plain HTTP.
  let admin: TLSServerProfile?
  /// The backend listener's profile, or nil for plain HTTP.
  let backend: TLSServerProfile?
  /// The authorities of the application servers' client certificates.
  let backendTrust: ClientTrust

  package init(_ configuration: Configuration) throws {
    let resumption = configuration.timeouts.resumption
    let backendTrust = try ClientTrust(authorities: configuration.backend?.authorities ?? [])
    self.backendTrust = backendTrust
    admin = try configuration.admin?.credential.map {
      try TLSServerProfile(credential: $0, clients: nil, resumption: resumption)
    }
    backend = try configuration.backend?.credential.map {
      try TLSServerProfile(credential: $0, clients: backendTrust, resumption: resumption)
    }
  }
}
