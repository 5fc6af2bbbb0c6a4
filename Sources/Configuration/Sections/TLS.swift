import SallyportCrypto

extension Credential {
  /// Reads `tls`.
  init(setting: Setting, in context: Context) throws(Fault) {
    let section = try setting.section(keys: ["certificate", "key"])
    let chain = try context.certificates(in: section.required("certificate", example: "gateway.pem"))
    let keySetting = try section.required("key", example: "gateway.key")
    let key = try context.privateKey(in: keySetting)
    do {
      try self.init(chain: chain, key: key)
    } catch {
      throw keySetting.fault(
        "\(error) of \(setting.name).certificate",
        fix: "name the matching key, and put the gateway's own certificate ahead of its issuers")
    }
  }
}
