import SallyportCrypto

/// A file of certificates or revocation lists, with what the settings have taken from it so far.
struct OpenedCertificateFile {
  let content: CertificateFile
  /// The first setting that named it.
  let setting: Setting
  var isUsedForCertificates = false
  var isUsedForLists = false
}

extension LoadContext {
  func certificates(in setting: Setting) throws(Diagnostic) -> [Certificate] {
    let certificates = try take(\.certificates, called: "certificate", from: setting, marking: \.isUsedForCertificates)
    warnOfExpiry(among: certificates, in: setting)
    return certificates
  }

  func revocationLists(in setting: Setting) throws(Diagnostic) -> [RevocationList] {
    try take(\.revocationLists, called: "revocation list", from: setting, marking: \.isUsedForLists)
  }

  func privateKey(in setting: Setting) throws(Diagnostic) -> PrivateKey {
    let path = try path(namedBy: setting)
    let contents = try contents(ofFileNamedBy: setting)
    keyFiles.insert(path)
    do {
      return try PrivateKey(pem: contents)
    } catch {
      throw setting.diagnostic(
        "cannot use \(path.quoted): \(error)",
        fix: "name a PEM key without a passphrase; `openssl pkey -in OLD -out NEW` writes one")
    }
  }

  /// Warns of content in a file that no setting has used. Call it once all settings are read.
  func warnOfUnusedContent() {
    for (path, file) in certificateFiles.sorted(by: { $0.key < $1.key }) {
      func warn(of content: String, fix: String) {
        self.warn(file.setting.diagnostic("\(path.quoted) also holds \(content), which is not used", fix: fix))
      }
      if !file.isUsedForCertificates, !file.content.certificates.isEmpty {
        warn(of: "a certificate", fix: "name the file as a `ca` too, or remove the certificate")
      }
      if !file.isUsedForLists, !file.content.revocationLists.isEmpty {
        warn(of: "a revocation list", fix: "name the file under clients.crl too, or remove the list")
      }
      for label in file.content.otherLabels.uniqued(by: \.self) where !label.hasSuffix("PARAMETERS") {
        guard !label.hasSuffix("PRIVATE KEY") || !keyFiles.contains(path) else { continue }
        warn(of: "a block of the kind \(label.excerpt)", fix: "remove it")
      }
      if file.content.unreadBlockCount > 0 {
        warn(
          of: "a block whose BEGIN line has something before it",
          fix: "start the line with -----BEGIN, or remove the block")
      }
    }
  }

  /// Returns one kind of item from the file that `setting` names and marks that kind as used, or throws if the file has
  /// none.
  private func take<Item>(
    _ items: KeyPath<CertificateFile, [Item]>, called noun: String, from setting: Setting,
    marking isUsed: WritableKeyPath<OpenedCertificateFile, Bool>
  ) throws(Diagnostic) -> [Item] {
    let path = try path(namedBy: setting)
    var file = if let known = certificateFiles[path] { known } else { try open(path, namedBy: setting) }
    file[keyPath: isUsed] = true
    certificateFiles[path] = file
    guard file.content[keyPath: items].isEmpty else { return file.content[keyPath: items] }
    throw setting.diagnostic("cannot use \(path.quoted): it holds no \(noun)", fix: try advice(forEmpty: setting))
  }

  private func open(_ path: String, namedBy setting: Setting) throws(Diagnostic) -> OpenedCertificateFile {
    let contents = try contents(ofFileNamedBy: setting)
    do {
      return OpenedCertificateFile(content: try CertificateFile(contents), setting: setting)
    } catch {
      throw setting.diagnostic("cannot use \(path.quoted): \(error)", fix: "fetch the file again from its authority")
    }
  }

  /// Returns advice for the likely format of a file in which nothing was found.
  private func advice(forEmpty setting: Setting) throws(Diagnostic) -> String {
    let contents = try contents(ofFileNamedBy: setting)
    if contents.starts(with: [0xFF, 0xFE]) { return "it is UTF-16, as PowerShell's > writes it, so save it as ASCII" }
    if CertifiedKey.isPKCS12(contents) {
      return "it is a PKCS #12 file, which `openssl pkcs12 -noenc -in OLD -out NEW.pem` turns into PEM"
    }
    if contents.starts(with: "MII".utf8) { return "it is bare Base64, so add the -----BEGIN and -----END lines" }
    return "name a PEM, DER or PKCS #7 (.p7b) file; in PEM, each -----BEGIN must start its line"
  }
}
