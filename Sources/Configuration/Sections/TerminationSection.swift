package import SallyportCrypto
package import SallyportPolicy
import SallyportWire

/// The `termination` section, with the checks of the entries of `servers` that have `terminate`.
struct TerminationSection {
  /// The most entries that are named in warnings of one kind.
  private static let warningLimit = 20

  /// The authority that signs for the entries without a certificate of their own.
  let authority: CertificateAndKey?

  init(top: Section, servers: ServersSection, in context: LoadContext) throws(Diagnostic) {
    let signedEntries = servers.entries.filter(\.needsTerminationAuthority)
    guard !context.isMakingTerminationAuthority else {
      context.hostsOfTerminationAuthority = signedEntries.map(\.rule.host)
      authority = nil
      return
    }
    guard let setting = top["termination"] else {
      authority = nil
      guard let entry = signedEntries.first else { return }
      throw entry.setting.diagnostic(
        "`terminate: true` has no CA to sign for \(entry.rule.label)",
        fix:
          "run `sallyport termination-ca` and add what it prints, or write `terminate: {certificate: FILE, key: FILE}`")
    }
    let files = try setting.section(keys: ["ca"])
      .required("ca", example: "{certificate: termination-ca.pem, key: termination-ca.key}")
    let authority = try CertificateAndKey(setting: files, in: context)
    self.authority = authority
    guard let certificate = authority.chain.first else { return }
    guard certificate.isAuthority else {
      throw files.diagnostic("the certificate is not a CA's", fix: "make one with `sallyport termination-ca`")
    }

    let constraints = authority.chain.map(NameConstraints.init(of:))
    let outside = signedEntries.filter { entry in
      guard let subtree = entry.rule.host.subtree else { return false }
      return !constraints.allSatisfy { $0.permit(subtree) }
    }
    for entry in outside.prefix(Self.warningLimit) {
      context.warn(
        entry.setting.diagnostic(
          "\(entry.rule.label) is outside the name constraints of termination.ca, so devices will refuse its certificate",
          fix: "give the entry a certificate of its own, or make a new CA with `sallyport termination-ca`"))
    }
  }

  /// Returns the names that are never terminated, and throws if an entry names one of them and has `terminate`.
  ///
  /// - Parameters:
  ///   - urls: The addresses of the gateway, its console and the provider.
  ///   - certificates: Those of the gateway's listeners.
  ///   - hasPublicURL: Whether `urls` says what the gateway is called. If so, an entry may take another name in those
  ///     certificates, since operators often have one certificate for the gateway and its published servers.
  ///   - servers: The entries.
  static func sealedHosts(
    ofURLs urls: [String], certificates: [Certificate], hasPublicURL: Bool, among servers: ServersSection
  ) throws(Diagnostic) -> Set<Host> {
    let named = Set(urls.compactMap { RequestTarget($0)?.server.host })
    var sealed = named.union(certificates.flatMap(\.hosts))
    for entry in servers.entries where entry.rule.isTerminated {
      guard case .exact(let host) = entry.rule.host, sealed.contains(host) else { continue }
      // The gateway's address is also that of the other servers on its machine.
      let isAddress = if case .address = host { true } else { false }
      guard hasPublicURL || isAddress, !named.contains(host) else {
        throw entry.setting.diagnostic(
          "\(host) is a name of the gateway or of the provider, and those are never terminated",
          fix: "remove `terminate`, or give the server a name of its own")
      }
      sealed.remove(host)
    }
    return sealed
  }
}

extension HostPattern {
  /// What a CA's name constraints must permit for it, or nil if that is everything.
  package var subtree: NameConstraints.Subtree? {
    switch self {
    case .exact(.name(let name)): .domain(name)
    case .below(let suffix): .domain(".\(suffix)")
    case .exact(.address(let address)): .range(IPRange(around: address))
    case .range(let range): .range(range)
    case .any: nil
    }
  }
}
