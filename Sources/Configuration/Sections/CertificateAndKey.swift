import SallyportCrypto

extension CertifiedKey {
  /// Reads `tls`.
  init(setting: Setting, in context: LoadContext) throws(Diagnostic) {
    try self.init(pair: setting.section(keys: ["certificate", "key"]), in: context)
  }

  /// Reads a server's `client_certificate`.
  init(pairOrArchive setting: Setting, in context: LoadContext) throws(Diagnostic) {
    let section = try setting.section(keys: ["certificate", "key", "pkcs12", "password_file"])
    let fix = "write either `certificate` and `key`, or `pkcs12` and its `password_file`"
    if let archive = section["pkcs12"] {
      if let stray = section["certificate"] ?? section["key"] {
        throw stray.diagnostic("`pkcs12` is given too", fix: fix)
      }
      self = try context.credential(inArchive: archive, passwordFile: section["password_file"])
    } else {
      if let stray = section["password_file"] { throw stray.diagnostic("there is no `pkcs12` that it opens", fix: fix) }
      try self.init(pair: section, in: context)
    }
  }

  private init(pair section: Section, in context: LoadContext) throws(Diagnostic) {
    let chain = try context.certificates(in: section.required("certificate", example: "gateway.pem"))
    let keySetting = try section.required("key", example: "gateway.key")
    let key = try context.privateKey(in: keySetting)
    do {
      try self.init(chain: chain, key: key)
    } catch {
      throw keySetting.diagnostic(
        "\(error) of \(section.setting.name).certificate",
        fix: "name the matching key, and put the gateway's own certificate ahead of its issuers")
    }
  }
}
