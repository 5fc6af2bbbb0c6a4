package import SallyportConfiguration
import SallyportCrypto
import SallyportWire

/// A CA that a profile or a browser's policy has a device trust for servers.
package struct TrustedAuthority: Codable, Sendable {
  /// The common name, which the device shows.
  package let name: String
  package let pem: String

  /// The certificate in DER, as one line of Base64.
  var base64: String { pem.split(separator: "\n").filter { !$0.hasPrefix("-----") }.joined() }

  /// A name for its file, which stays the same when other CAs come and go.
  package var fileName: String { "sallyport-\(derivedText(count: 12, from: pem)).pem" }
}

/// The CAs that a device needs: the gateway's, the termination CA and those of `portal.extra_ca`.
///
/// Those of `upstream.ca` are not among them. A CA that the gateway trusts for a few servers could, on a phone, stand
/// in for any site.
package struct DeviceTrust: Sendable {
  package let authorities: [TrustedAuthority]
  /// What an administrator should know about CAs that are missing.
  package let notes: [String]

  package init(of configuration: Configuration) throws(ProfileError) {
    let gatewayAuthorities = configuration.authoritiesOfGateway
    let extra = configuration.portal?.extraAuthorities ?? []
    let certificates = (gatewayAuthorities + [configuration.terminationAuthority?.leaf].compactMap(\.self) + extra)
    do throws(CryptoError) {
      authorities = try certificates.map { certificate throws(CryptoError) in
        TrustedAuthority(name: certificate.commonName ?? "Certificate authority", pem: try certificate.pem())
      }.uniqued(by: \.pem)
    } catch {
      throw ProfileError(description: error.description)
    }

    var notes: [String] = []
    if gatewayAuthorities.isEmpty {
      notes.append("the gateway's CA is not included; unless it is a public one, name it in registry.gateway_ca")
    }
    let includedKeys = Set(certificates.map(\.publicKeyDigest))
    if extra.isEmpty,
      configuration.serverTrust.certificates.contains(where: { !includedKeys.contains($0.publicKeyDigest) })
    {
      notes.append("the CAs of upstream.ca are not included; name those that devices need in portal.extra_ca")
    }
    self.notes = notes
  }
}

extension Configuration {
  /// `registry.gateway_ca`, or else the root that has signed `tls.certificate`, if the configuration has it elsewhere.
  fileprivate var authoritiesOfGateway: [Certificate] {
    if let named = registry?.gatewayCertificates, !named.isEmpty { return named }
    let chain = credential.chain
    let known = chain + clientAuthorities + serverTrust.certificates
    return Array(known.filter { root in root.isSelfSigned && chain.contains { $0.isSigned(by: root) } }.prefix(1))
  }
}
