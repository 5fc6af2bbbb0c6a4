import SallyportCrypto
import SallyportPolicy
import SallyportWire

/// One entry of `servers`.
struct ServerEntry {
  /// The keys that are about TLS and HTTP, and so mean nothing for UDP.
  private static let keysForTCP = [
    "tls", "protocol", "push", "client_certificate", "pins", "identity", "service_principal", "terminate", "paths",
    "publish", "only",
  ]

  let setting: Setting
  let rule: Rule
  /// The client certificate for the rule's servers. It is kept beside the rule because Policy knows nothing of keys.
  let credential: CertifiedKey?
  /// The operator's certificate that the gateway shows in the servers' place, if `terminate` names one.
  let terminationCertificate: CertificateAndKey?

  var needsTerminationAuthority: Bool { rule.isTerminated && terminationCertificate == nil }

  init(setting: Setting, hasKerberos: Bool, in context: LoadContext) throws(Diagnostic) {
    self.setting = setting
    let section = try setting.section(
      keys: [
        "host", "ports", "udp_ports", "allow", "except", "enforce", "networks", "cluster", "via", "max_connections",
      ] + Self.keysForTCP)
    try Self.refuseAddressesBesideParent(in: section)
    try Self.checkKeysBesideUDP(in: section)
    let protocolName = try section["protocol"]?.keyword(among: ["auto"] + HTTPProtocol.allCases.map(\.rawValue))
    let modeName = try section["tls"]?.keyword(among: Rule.TLSMode.allCases.map(\.rawValue))
    let tlsMode = modeName.flatMap(Rule.TLSMode.init(rawValue:)) ?? .optional
    let host = try section.required("host", example: "wiki.corp.example").hostPattern()
    let udpPorts = try section["udp_ports"]?.portRanges() ?? []
    let ports = try section["ports"]?.portRanges() ?? (udpPorts.isEmpty ? Rule.defaultPorts : [])
    terminationCertificate = try Self.certificate(in: section["terminate"], for: host, context: context)
    let isTerminated = terminationCertificate == nil ? try section["terminate"]?.flag() ?? false : true
    rule = try Rule(
      host: host, ports: ports, udpPorts: udpPorts,
      onlyKind: (section["only"]?.keyword(among: Rule.Kind.allCases.map(\.rawValue))).flatMap(Rule.Kind.init),
      audience: Audience(setting: section.required("allow", example: "[group:staff]")),
      exceptions: section["except"].map(Audience.init(setting:)),
      isEnforced: section["enforce"]?.flag() ?? true,
      httpProtocol: protocolName.flatMap(HTTPProtocol.init(rawValue:)),
      networks: section["networks"]?.nonEmptyItems().map { item throws(Diagnostic) in try item.addressRange() } ?? [],
      tlsMode: tlsMode,
      acceptsPushes: section["push"]?.flag() ?? true,
      cluster: section["cluster"].map(Cluster.init(setting:)),
      parent: section["via"].map { via throws(Diagnostic) in try ParentProxySetting(setting: via, in: context) },
      pins: section["pins"]?.pins() ?? [], signOn: Self.signOn(in: section, hasKerberos: hasKerberos),
      servicePrincipal: section["service_principal"]?.servicePrincipal(),
      maxConnections: section["max_connections"]?.integer(in: 1...1_000_000),
      isTerminated: isTerminated,
      paths: section["paths"].map(PathRules.init(setting:)),
      publication: section["publish"].flatMap { publish throws(Diagnostic) in
        try Publication(setting: publish, host: host, ports: ports, tlsMode: tlsMode)
      })
    try Self.checkTermination(of: rule, in: section)
    if let name = section["service_principal"], rule.signOn != .kerberos {
      throw name.diagnostic("only Kerberos uses it", fix: "add `identity: kerberos`, or remove the key")
    }
    credential = try section["client_certificate"].flatMap { files throws(Diagnostic) in
      try CertificateAndKey(setting: files, in: context).credential
    }
  }

  /// Reads `terminate` if it names files, and is not a switch.
  private static func certificate(in setting: Setting?, for host: HostPattern, context: LoadContext) throws(Diagnostic)
    -> CertificateAndKey?
  {
    guard let setting, case .mapping = setting.content else { return nil }
    let files = try CertificateAndKey(setting: setting, in: context)
    let sample: Host? =
      switch host {
      case .exact(let host): host
      case .below(let suffix): .name("any-name.\(suffix)")
      case .range, .any: nil
      }
    if let sample, files.chain.first?.covers(sample) == false {
      context.warn(
        setting.diagnostic(
          "the certificate is not for \(host), so devices will refuse it",
          fix: "name one that has the host among its subject alternative names"))
    }
    return files
  }

  /// Throws if a key needs the gateway to read the requests, and the entry does not have it do so.
  private static func checkTermination(of rule: Rule, in section: Section) throws(Diagnostic) {
    let offload = rule.tlsMode == .offload ? section["tls"] : nil
    let publish = rule.publication == nil ? nil : section["publish"]
    if !rule.isTerminated, let dependentKey = section["paths"] ?? publish ?? offload {
      throw dependentKey.diagnostic(
        "the gateway can't read the requests in a sealed tunnel", fix: "add `terminate: true`")
    }
    if rule.isTerminated, let only = section["only"] {
      throw only.diagnostic("a terminated tunnel carries nothing but requests", fix: "remove `only` or `terminate`")
    }
    if offload != nil, let unused = section["pins"] ?? section["client_certificate"] {
      throw unused.diagnostic("`tls: offload` makes no TLS connection to the server", fix: "remove one of the two")
    }
  }

  /// Reads `identity`. Whoever reads a request that carries one can pass for the user, so plaintext must be a choice
  /// and not a default.
  private static func signOn(in section: Section, hasKerberos: Bool) throws(Diagnostic) -> Rule.SignOn {
    guard let setting = section["identity"] else { return .none }
    let signOn = Rule.SignOn(rawValue: try setting.keyword(among: Rule.SignOn.allCases.map(\.rawValue))) ?? .none
    guard signOn != .kerberos || hasKerberos else {
      throw setting.diagnostic(
        "there is no `kerberos` section", fix: "add `kerberos: {keytab: FILE, principal: NAME@REALM}` at the top level")
    }
    guard signOn == .none || section["tls"] != nil else {
      throw setting.diagnostic(
        "the entry does not say whether the user's identity may travel in plaintext",
        fix: "add `tls: upgrade` or `tls: required`, or `tls: optional` if it may")
    }
    return signOn
  }

  /// Throws if an entry with `udp_ports` has a key that it can't honour.
  private static func checkKeysBesideUDP(in section: Section) throws(Diagnostic) {
    guard section["udp_ports"] != nil else { return }
    if let via = section["via"] {
      throw via.diagnostic("a parent proxy carries no UDP", fix: "move `udp_ports` to an entry without `via`")
    }
    guard section["ports"] == nil, let unused = keysForTCP.lazy.compactMap({ section[$0] }).first else { return }
    throw unused.diagnostic(
      "this is for TCP, and an entry with only `udp_ports` opens none", fix: "add `ports: [80, 443]`, or remove the key"
    )
  }

  private static func refuseAddressesBesideParent(in section: Section) throws(Diagnostic) {
    guard let via = section["via"], let conflictingKey = ["networks", "cluster"].first(where: { section[$0] != nil })
    else {
      return
    }
    throw via.diagnostic(
      "the parent chooses the server's address, so `\(conflictingKey)` can't apply", fix: "remove one of the two")
  }
}

extension Setting {
  fileprivate func portRanges() throws(Diagnostic) -> [ClosedRange<UInt16>] {
    try nonEmptyItems().map { item throws(Diagnostic) in try item.portRange() }
  }
}
