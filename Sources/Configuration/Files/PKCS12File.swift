import SallyportCrypto

extension LoadContext {
  func credential(inArchive setting: Setting, passwordFile: Setting?) throws(Diagnostic) -> CertifiedKey {
    let path = try path(namedBy: setting)
    let archive = try contents(ofFileNamedBy: setting)
    let password = if let passwordFile { try secret(in: passwordFile, form: "the password") } else { "" }
    do {
      let credential = try CertifiedKey(pkcs12: archive, password: password)
      warnOfExpiry(among: credential.chain, in: setting)
      return credential
    } catch {
      let (problem, fix) = error.explanation(password: passwordFile == nil ? nil : password)
      throw setting.diagnostic("cannot use \(path.quoted): \(problem)", fix: fix)
    }
  }
}

extension PKCS12Error {
  fileprivate func explanation(password: String?) -> (problem: String, fix: String) {
    switch self {
    case .notAnArchive:
      ("it is not a PKCS #12 file", "name a .p12 or .pfx file, or give PEM files as `certificate` and `key`")
    case .wrongPassword where password.map { $0.trimmed != $0 } == true:
      ("the password is wrong, and starts or ends with a space", "remove that from `password_file` unless it is meant")
    case .wrongPassword where password != nil:
      ("the password is wrong", "write the one that it was exported with into `password_file`")
    case .wrongPassword:
      ("it needs a password", "write that into a file, and name the file as `password_file`")
    case .obsoleteCipher:
      (
        "it is encrypted with an old cipher such as RC2, which OpenSSL 3 doesn't open",
        "export it with AES, or run `openssl pkcs12 -legacy -noenc -in OLD -out NEW.pem` and name NEW.pem as both "
          + "`certificate` and `key`"
      )
    case .incomplete:
      ("it holds no private key with its certificate", "export it again with both")
    case .unreadable(let error):
      (error.description, "export it again, as `openssl pkcs12 -export` does")
    }
  }
}
