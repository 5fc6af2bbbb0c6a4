import SallyportCrypto
import SallyportPolicy
import SallyportWire

extension Configuration.Admin {
  static let keys = ["listen", "token_file", "tokens", "sign_in", "protected", "tls"]

  init(setting: Setting, beside deviceListener: SocketAddress, hasProvider: Bool, in context: LoadContext)
    throws(Diagnostic)
  {
    let section = try setting.section(keys: Self.keys)
    let listenSetting = try section.required("listen", example: "127.0.0.1:9090")
    listen = try listenSetting.socketAddress()
    guard !listen.collides(with: deviceListener) else {
      throw listenSetting.diagnostic(
        "`listen` takes port \(listen.port) too", fix: "give the admin listener another port")
    }
    let token = try section["token_file"].flatMap { file throws(Diagnostic) in
      try Self.digest(ofTokenIn: file, context: context)
    }
    administrators = try Configuration.Administrator.all(in: section.optional("tokens"), besideFileWith: token)
    signIn = try section["sign_in"].map { setting throws(Diagnostic) in
      try Configuration.ConsoleSignIn(setting: setting, hasProvider: hasProvider)
    }
    protected = try Audience(people: section.optional("protected"), whoAre: "protected")
    credential = try section["tls"].flatMap { files throws(Diagnostic) in
      try CertificateAndKey(setting: files, in: context).credential
    }
  }

  static func digest(ofTokenIn file: Setting, context: LoadContext) throws(Diagnostic) -> Digest? {
    guard context.readsSecrets else {
      try context.skipSecret(file, holding: "a token")
      return nil
    }
    let token = try token(in: file, context: context)
    return Digest(of: token.utf8Span.span)
  }

  static func token(in file: Setting, context: LoadContext) throws(Diagnostic) -> String {
    let token = AdminToken.text(inFile: try context.contents(ofFileNamedBy: file))
    let fix = "write one line of random ASCII into it, as `openssl rand -hex 32` prints"
    guard !token.isEmpty else { throw file.diagnostic("the file is empty", fix: fix) }
    guard AdminToken.isValid(token) else {
      throw file.diagnostic("the file holds more than one line, or characters that an HTTP field can't carry", fix: fix)
    }
    return token
  }
}

extension SocketAddress {
  /// Whether listeners on the two addresses would compete for one port.
  func collides(with other: SocketAddress) -> Bool {
    port == other.port && (address == other.address || [address.scope, other.address.scope].contains(.unspecified))
  }
}
