import SallyportCrypto
import SallyportPolicy

// A file that is cut short between two PEM blocks still loads, and so does a certificate that no device would accept.
// An operator who reloads sees the warnings. These checks are for files that change while nobody is looking.
extension Configuration {
  /// Says why this configuration's certificates or revocation lists are worse than those of `current`, which it would
  /// replace. Nil if they are not.
  /// - Parameters:
  ///   - current: The same configuration with the earlier files.
  ///   - now: Seconds since 1970.
  package func objection(toReplacing current: Configuration, atUnixTime now: Int) -> String? {
    if let issuer = revocations.issuer(withoutSuccessorTo: current.revocations, atUnixTime: now) {
      return "clients.crl: the list from \(issuer.quoted) is missing, wrongly signed, expired, or older than before"
    }
    for ((setting, fresh), (_, old)) in zip(shownCredentials, current.shownCredentials) where old.isValid(at: now) {
      let trusted = setting == "tls" ? registry?.gatewayCertificates ?? [] : []
      if let problem = fresh.objection(toReplacing: old, trustedByDevices: trusted, at: now) {
        return "\(setting): \(problem)"
      }
    }
    return nil
  }

  /// The certificates that the gateway shows, with the names of their settings, in the same order for each load.
  private var shownCredentials: [(setting: String, credential: CertifiedKey)] {
    let listeners = [("tls", credential), ("admin.tls", admin?.credential), ("backend.tls", backend?.credential)]
    let servers = accessList.rules.map { ("servers.client_certificate", serverCredentials[ObjectIdentifier($0)]) }
    let terminated = accessList.rules.map { ("servers.terminate", terminationCredentials[ObjectIdentifier($0)]) }
    return (listeners + servers + terminated).compactMap { setting, credential in credential.map { (setting, $0) } }
  }
}

extension CertifiedKey {
  fileprivate func isValid(at unixTime: Int) -> Bool {
    leaf.notBefore <= unixTime && unixTime < leaf.expiry
  }

  fileprivate func objection(toReplacing old: CertifiedKey, trustedByDevices: [Certificate], at now: Int) -> String? {
    guard isValid(at: now) else {
      return now < leaf.notBefore ? "the new certificate is not valid yet" : "the new certificate has expired"
    }
    if chain.lacksIntermediate(among: old.chain), !old.chain.lacksIntermediate(among: old.chain) {
      return "the new certificate comes without its issuer's"
    }
    let wasTrusted = old.chain.verificationError(under: trustedByDevices) == nil
    if wasTrusted, let reason = chain.verificationError(under: trustedByDevices) {
      return "registry.gateway_ca does not vouch for the new certificate (\(reason))"
    }
    return nil
  }
}
