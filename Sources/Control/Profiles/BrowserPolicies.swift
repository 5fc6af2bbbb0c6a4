package import SallyportConfiguration
import SallyportCrypto
import SallyportProxy
package import SallyportWire

/// The policies with which Chrome, Chromium and Edge use the gateway.
package struct ChromePolicies: Encodable {
  private enum CodingKeys: String, CodingKey {
    case proxy = "ProxySettings"
    case certificateSelectors = "AutoSelectCertificateForUrls"
    case authorities = "CACertificates"
  }

  private struct Proxy: Encodable {
    enum CodingKeys: String, CodingKey {
      case mode = "ProxyMode"
      case url = "ProxyPacUrl"
    }

    let mode = "pac_script"
    let url: String
  }

  private struct CertificateSelector: Encodable {
    let pattern: String
    let filter: [String: [String: String]]
  }

  private let proxy: Proxy
  /// Each is a `CertificateSelector` as JSON text, which is how the policy takes it.
  private let certificateSelectors: [String]
  private let authorities: [String]?

  package init(of configuration: Configuration, gateway: Endpoint, pacURL: String, trust: DeviceTrust) {
    proxy = Proxy(url: pacURL)
    let issuers = (configuration.registry?.authorities ?? []) + configuration.clientAuthorities
    certificateSelectors = issuers.map(\.commonName).uniqued(by: \.self).map { issuer in
      let selector = CertificateSelector(
        pattern: "https://\(gateway)", filter: issuer.map { ["ISSUER": ["CN": $0]] } ?? [:])
      return String(decoding: selector.json, as: UTF8.self)
    }
    authorities = trust.authorities.isEmpty ? nil : trust.authorities.map(\.base64)
  }
}

/// The contents of the `policies.json` with which Firefox uses the gateway.
package struct FirefoxPolicies: Encodable {
  private struct Policies: Encodable {
    enum CodingKeys: String, CodingKey {
      case proxy = "Proxy"
      case certificates = "Certificates"
      case preferences = "Preferences"
    }

    let proxy: MergedKeys
    let certificates: MergedKeys
    let preferences = ["security.default_personal_cert": ["Value": "Select Automatically", "Status": "default"]]
  }

  private let policies: Policies

  /// Makes the policies. They can only name the files of the CAs, which must be put where Firefox looks for them.
  package init(pacURL: String, trust: DeviceTrust) {
    policies = Policies(
      proxy: MergedKeys(["Mode": "autoConfig", "AutoConfigURL": pacURL], ["Locked": true]),
      certificates: MergedKeys(["Install": trust.authorities.map(\.fileName)], ["ImportEnterpriseRoots": true]))
  }
}

extension PACFile {
  /// Returns a `data:` URL that holds the script, so that a browser has nothing to fetch.
  package static func dataURL(of script: String) -> String {
    "data:\(mediaType);base64,\(Base64.encode(Array(script.utf8)))"
  }
}
