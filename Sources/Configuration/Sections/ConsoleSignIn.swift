package import SallyportPolicy
import SallyportWire

extension Configuration {
  /// The `admin.sign_in` section: who may use the console after signing in through the provider.
  package struct ConsoleSignIn: Sendable {
    /// The console's address, with a slash at its end. It is the only one to which a sign-in returns.
    package let url: String
    package let full: Audience
    package let helpdesk: Audience
    package let readOnly: Audience

    /// Returns the widest access that one of the lists gives an identity, or nil if none names it.
    package func access(of identity: Identity) -> Administrator.Access? {
      if full.includes(identity) { return .full }
      if helpdesk.includes(identity) { return .helpdesk }
      return readOnly.includes(identity) ? .readOnly : nil
    }
  }
}

extension Configuration.ConsoleSignIn {
  init(setting: Setting, hasProvider: Bool) throws(Diagnostic) {
    let section = try setting.section(keys: ["url", "full", "helpdesk", "read_only"])
    url = try Self.url(section.required("url", example: "http://127.0.0.1:9090"))
    full = try Audience(people: section.optional("full"), whoAre: "administrators")
    helpdesk = try Audience(people: section.optional("helpdesk"), whoAre: "administrators")
    readOnly = try Audience(people: section.optional("read_only"), whoAre: "administrators")
    guard [full, helpdesk, readOnly].contains(where: { $0 != Audience() }) else {
      throw setting.diagnostic("it gives nobody access", fix: "add `full: [group:NAME]`, `helpdesk` or `read_only`")
    }
    guard hasProvider else {
      throw setting.diagnostic("there is no provider to sign in through", fix: "add `directory.oidc`")
    }
  }

  private static func url(_ setting: Setting) throws(Diagnostic) -> String {
    let text = try setting.text()
    guard let target = RequestTarget(text), let scheme = target.scheme,
      text.utf8.allSatisfy({ (0x21...0x7E).contains($0) && !"?#".utf8.contains($0) })
    else {
      throw setting.invalid("the console's address", fix: "write it like https://console.corp.example:9090")
    }
    let isLoopback =
      switch target.server.host {
      case .address(let address): address.scope == .loopback
      case .name(let name): name == "localhost"
      }
    guard scheme == .https || isLoopback else {
      throw setting.diagnostic(
        "sessions would cross the network in plaintext", fix: "use https://, or http:// with a loopback address")
    }
    return text.hasSuffix("/") ? text : text + "/"
  }
}

extension Audience {
  /// Reads a list that may name only groups and users. `role` completes "only groups and users can be ...".
  init(people setting: Setting, whoAre role: String) throws(Diagnostic) {
    try self.init(setting: setting)
    guard !isEveryone, apps.isEmpty else {
      throw setting.diagnostic("only groups and users can be \(role)", fix: "write group:NAME or user:NAME")
    }
  }
}
