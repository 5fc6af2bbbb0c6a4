import SallyportCrypto
package import SallyportPolicy
import SallyportWire

extension Configuration {
  private static let systemHostsPath = "/etc/hosts"

  /// Reads the file at `path` and every file that it names. This blocks.
  package static func load(path: String) throws(ConfigurationError) -> Configuration {
    try load(path: path, hostsPath: systemHostsPath)
  }

  /// Checks the file at `path` as `load` does, but opens no file that holds a secret. This blocks.
  package static func outlineWithoutSecrets(path: String) throws(ConfigurationError) -> ConfigurationOutline {
    let context = LoadContext(path: path, readsSecrets: false)
    let configuration = try load(path: path, hostsPath: systemHostsPath, in: context)
    return ConfigurationOutline(of: configuration, unchecked: context.unchecked)
  }

  /// Returns the hosts for which `termination.ca` is to sign. That CA need not exist yet. This blocks.
  package static func hostsOfTerminationAuthority(path: String) throws(ConfigurationError) -> [HostPattern] {
    let context = LoadContext(path: path, readsSecrets: false)
    context.isMakingTerminationAuthority = true
    _ = try load(path: path, hostsPath: systemHostsPath, in: context)
    return context.hostsOfTerminationAuthority
  }

  /// Loads this configuration again, with one group of files as it is now and all others as they were. This blocks.
  package func rereading(_ group: WatchedFiles, path: String) throws(ConfigurationError) -> Configuration {
    let context = LoadContext(path: path, sources: sources.forgetting(group))
    return try Self.load(path: path, hostsPath: Self.systemHostsPath, in: context)
  }

  static func load(path: String, hostsPath: String) throws(ConfigurationError) -> Configuration {
    try load(path: path, hostsPath: hostsPath, in: LoadContext(path: path))
  }

  private static func load(
    path: String, hostsPath: String, in context: LoadContext
  ) throws(ConfigurationError) -> Configuration {
    do {
      let text = try context.configurationText()
      let document = Setting(document: try YAMLComposer.document(in: text))
      return try Configuration(document, digest: Digest(of: text.span), in: context, hostsPath: hostsPath)
    } catch {
      throw ConfigurationError(file: path, diagnostic: error)
    }
  }

  private init(_ document: Setting, digest: Digest, in context: LoadContext, hostsPath: String) throws(Diagnostic) {
    let top = try document.section(
      keys: [
        "listen", "workers", "proxy_protocol", "tls", "clients", "groups", "upstream", "servers", "deny", "direct",
        "dns", "admin", "log", "timeouts", "limits", "registry", "apps", "backend", "channels", "assertions",
        "kerberos", "public_url", "directory", "portal", "termination", "history",
      ])

    self.digest = digest
    listen = try top.required("listen", example: "0.0.0.0:8443").socketAddress()
    publicURL = try top["public_url"]?.httpsOrigin()
    workers = try top["workers"].flatMap(Self.workerCount)
    loadBalancers = try top.optional("proxy_protocol").items.map { item throws(Diagnostic) in try item.addressRange() }
    tls = try CertificateAndKey(
      setting: top.required("tls", example: "{certificate: gateway.pem, key: gateway.key}"), in: context)

    let hasRegistry = top["registry"] != nil
    let clients = try ClientsSection(
      setting: hasRegistry ? top.optional("clients") : top.required("clients", example: "{ca: ca.pem}"),
      hasRegistry: hasRegistry, in: context)
    clientAuthorities = clients.authorities
    authorityScopes = clients.scopes
    userDirectory = try UserDirectory(tokens: clients.tokens, groups: top["groups"].map(ClientsSection.groups) ?? [:])

    let upstream = try UpstreamSection(setting: top.optional("upstream"), in: context)
    serverTrust = upstream.trust
    blockedProtocols = upstream.blockedProtocols

    let servers = try ServersSection(top: top, in: context)
    let deniedHosts = try DenySection.patterns(top.optional("deny"), in: context)
    directHosts = try top.optional("direct").items.map { item throws(Diagnostic) in try item.hostPattern() }
    serverCredentials = servers.credentials(\.credential)
    terminationCredentials = servers.credentials(\.terminationCertificate?.credential)
    terminationAuthority = try TerminationSection(top: top, servers: servers, in: context).authority?.credential

    dns = try DNS(setting: top.optional("dns"), systemHosts: HostsFile.addresses(at: hostsPath, in: context))
    let apps = try top["apps"].map { setting throws(Diagnostic) in try App.all(in: setting, context: context) }
    registry = try top["registry"].map { setting throws(Diagnostic) in
      try Registry(setting: setting, apps: apps ?? [], beside: clients.authorities, in: context)
    }
    let history = try History(setting: top.optional("history"))
    self.history = hasRegistry ? history : nil
    if !hasRegistry, history != nil, let section = top["history"] {
      context.warn(section.diagnostic("no history is kept without a registry", fix: "add `registry`"))
    }
    if !hasRegistry, let needy = top["directory"] ?? top["portal"] {
      throw needy.diagnostic("it needs a registry", fix: "add `registry`, as `sallyport init` writes it")
    }
    directory = try top["directory"].map { setting throws(Diagnostic) in
      try Directory(setting: setting, hasPublicURL: top["public_url"] != nil, in: context)
    }
    admin = try top["admin"].map { [listen, hasProvider = directory?.oidc != nil] setting throws(Diagnostic) in
      try Admin(setting: setting, beside: listen, hasProvider: hasProvider, in: context)
    }
    let hasPortal = hasRegistry && ["public_url", "directory", "portal"].contains { top[$0] != nil }
    portal = hasPortal ? try Portal(setting: top.optional("portal"), in: context) : nil
    revocations = clients.revocations(besideDeviceAuthorities: registry?.authorities ?? [], in: context)
    context.warnOfUntrusted(
      gateway: tls.chain, in: top.optional("tls"), trustedByDevices: registry?.gatewayCertificates ?? [],
      otherAuthorities: clients.authorities + upstream.trust.certificates)
    entitlements = Entitlements(
      apps: apps, library: registry?.library ?? VersionPolicy(), compliance: registry?.compliance,
      needsCurrentLibrary: registry?.needsCurrentLibrary == true)
    let listeners = [listen, admin?.listen].compactMap(\.self)
    backend = try top["backend"].map { setting throws(Diagnostic) in
      try Backend(setting: setting, beside: listeners, in: context)
    }
    try servers.checkPublications(hasProvider: directory?.oidc != nil)
    let sealedHosts = try TerminationSection.sealedHosts(
      ofURLs: [publicURL?.description, admin?.signIn?.url, directory?.oidc?.issuer].compactMap(\.self),
      certificates: [tls.chain.first, admin?.credential?.leaf, backend?.credential?.leaf].compactMap(\.self),
      hasPublicURL: publicURL != nil, among: servers)
    accessList = AccessList(
      rules: servers.rules, deny: deniedHosts, sealedHosts: sealedHosts,
      search: SearchDomains(dns.search, hosts: dns.hosts))
    channels = try Channels(setting: top.optional("channels"))
    assertions = try Assertions(setting: top.optional("assertions"))
    if backend == nil, servers.rules.contains(where: { $0.signOn == .assertion }) {
      context.warn(
        top.optional("servers").diagnostic(
          "a server is sent assertions, but can't fetch the keys that verify them", fix: "add `backend`"))
    }
    kerberos = try top["kerberos"].map { setting throws(Diagnostic) in try Kerberos(setting: setting, in: context) }
    log = try Log(setting: top.optional("log"), in: context)
    timeouts = try Timeouts(setting: top.optional("timeouts"))
    limits = try Limits(setting: top.optional("limits"))
    servers.warn(of: RuleRisks(accessList: accessList, hosts: dns.hosts), in: context)
    context.warnOfUnusedContent()
    warnings = context.warnings
    sources = context.sources
  }

  private static func workerCount(_ setting: Setting) throws(Diagnostic) -> Int? {
    try setting.keyword() == "auto" ? nil : setting.integer(in: 1...1024)
  }
}
