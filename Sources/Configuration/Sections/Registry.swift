import SallyportCrypto
import SallyportPolicy
import SallyportRegistry
import SallyportWire

extension Configuration.Registry {
  private static let day = 86400

  init(setting: Setting, apps: [App], beside clientAuthorities: [Certificate], in context: LoadContext)
    throws(Diagnostic)
  {
    let section = try setting.section(keys: [
      "database", "password_file", "outage_limit", "ca", "previous_ca", "gateway_ca", "certificate_lifetime", "grace",
      "key_lifetime", "library_versions", "idle_lock", "offline_lock", "scep", "scep_lifetime",
      "store_password", "compliance", "device_logs", "authentication_delegates",
    ])
    database = try RegistryLocation(
      setting: section.required("database", example: "state/sallyport.db"), passwordFile: section["password_file"],
      in: context)
    outageLimit = try section["outage_limit"]?.seconds(atLeast: 2) ?? 3600
    let authoritySetting = try section.required("ca", example: "{certificate: device-ca.pem, key: device-ca.key}")
    ca = try CertificateAndKey(setting: authoritySetting, in: context)
    scep = try section["scep"].map { setting throws(Diagnostic) in try CertificateAndKey(setting: setting, in: context)
    }
    previousAuthorities = try section.optional("previous_ca").items.contents(readBy: context.certificates)
    gatewayCertificates = try section.optional("gateway_ca").items.contents(readBy: context.certificates)
    gatewayAuthorities = gatewayCertificates.compactMap { try? $0.pem() }
    certificateLifetime = try section["certificate_lifetime"]?.seconds() ?? 7 * Self.day
    scepLifetime = try section["scep_lifetime"]?.seconds() ?? 365 * Self.day
    grace = try section["grace"]?.seconds(atLeast: 0) ?? 30 * Self.day
    keyLifetime = try section["key_lifetime"]?.seconds() ?? 7 * Self.day
    idleLock = try section["idle_lock"]?.seconds()
    offlineLock = try section["offline_lock"]?.seconds()
    storePassword = try StorePasswordPolicy(setting: section.optional("store_password"), hasIdleLock: idleLock != nil)
    deviceLogs = try Configuration.DeviceLogs(setting: section["device_logs"])
    library = try VersionPolicy(setting: section.optional("library_versions"))
    compliance = try CompliancePolicy.read(section.optional("compliance"), in: context)
    let delegates = try AuthenticationDelegates.read(
      section["authentication_delegates"], among: apps, passwordPolicy: storePassword)
    if delegates.isEmpty, !apps.contains(where: { $0.mayVouch || !$0.localServices.isEmpty }) {
      localApps = nil
    } else {
      let authorities = (ca.chain.prefix(1) + previousAuthorities).compactMap { try? $0.pem() }
      localApps = Configuration.LocalApps(delegates: delegates, authorities: authorities)
    }

    if let certificate = ca.chain.first, !certificate.isAuthority {
      throw authoritySetting.diagnostic(
        "the certificate is not a CA's", fix: "name one with CA:TRUE, as `sallyport init` makes")
    }
    // The authority that verified a certificate decides whether it is a device's.
    if authorities.contains(where: { ours in clientAuthorities.contains(where: ours.isRelated) }) {
      throw setting.diagnostic(
        "a CA here is one of clients.ca, or one has signed the other",
        fix: "give devices a CA that is used for nothing else")
    }
    if let setting = section["scep"] { try checkSCEPCertificate(setting, in: context) }
  }

  private func checkSCEPCertificate(_ setting: Setting, in context: LoadContext) throws(Diagnostic) {
    guard let certificate = scepChain.first else { return }
    let fix = "make one with the openssl command in docs/scep.md"
    guard certificate.hasRSAKey, certificate.hasStrongKey else {
      throw setting.diagnostic("SCEP needs a certificate with an RSA key of at least 2048 bits", fix: fix)
    }
    if !certificate.signsAndEnciphers {
      context.warn(
        setting.diagnostic(
          "the certificate's key usage lacks digitalSignature or keyEncipherment, so clients may not use it", fix: fix))
    }
    // A load without secrets may not have read the device CA.
    if scepChain.count == 1, !certificate.isSelfSigned, !ca.chain.isEmpty {
      context.warn(
        setting.diagnostic("registry.ca has not signed the certificate, and its issuer's is not in the file", fix: fix))
    }
  }
}

extension Configuration.Assertions {
  init(setting: Setting) throws(Diagnostic) {
    let section = try setting.section(keys: ["issuer", "lifetime", "rotation"])
    issuer = try section["issuer"]?.text() ?? "sallyport"
    lifetime = try section["lifetime"]?.seconds() ?? 300
    rotation = try section["rotation"]?.seconds(atLeast: 2) ?? 30 * 86400
  }
}
