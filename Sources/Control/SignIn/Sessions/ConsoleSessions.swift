import SallyportConfiguration
import SallyportPolicy
import SallyportProxy
import SallyportRegistry
import SallyportWire

/// `/sign-in` on the admin listener, and the sessions of administrators who have signed in through the provider.
///
/// A session is a bearer token that the console's tab keeps, as it keeps an admin token. A cookie would be sent with
/// other sites' requests, and on loopback to every other port.
enum ConsoleSessions {
  /// Where a sign-in begins and ends. Both are nil if there is none.
  private struct Offer: Encodable {
    let url: String?
    let console: String?
  }

  private struct Redemption: Decodable {
    let code: String
    let verifier: String
  }

  private struct Grant: Encodable {
    let token: String
    let user: String
  }

  /// Tells a session's token from an admin token, which is then refused without a read of the registry.
  private static let prefix = "sallyport_session_"

  /// `GET /sign-in`.
  static func offer(_ request: LocalRequest, from gateway: any RunningGateway) {
    let configuration = gateway.snapshot.configuration
    let console = configuration.admin?.signIn?.url
    let url = configuration.publicURL.map { "\($0)/portal/console" }
    request.respond(json: Offer(url: console == nil ? nil : url, console: console))
  }

  /// `POST /sign-in`, which trades the code of a sign-in for a session.
  static func open(_ request: LocalRequest, from gateway: any RunningGateway) throws(LocalRequestError) {
    _ = try gateway.snapshot.configuration.consoleSignIn()
    let registryWriter = try gateway.registryWriter()
    request.read(Redemption.self) { redemption in
      registryWriter.write(respondingTo: request) { transaction in
        let code = SessionSecret(text: redemption.code)
        let user = try transaction.redeem(code, kind: .consoleCode, boundTo: redemption.verifier.s256).user
        return Grant(token: prefix + (try transaction.open(.console, for: user).text), user: user.name)
      }
    }
  }

  /// `DELETE /sign-in`, which ends the request's session.
  static func end(_ request: LocalRequest, from gateway: any RunningGateway) throws(LocalRequestError) {
    guard let secret = secret(in: request) else { throw .noConsoleSession }
    gateway.control.endSession(secret, for: request) { result in
      request.catchingErrors { () throws(LocalRequestError) in
        try result.get()
        request.respond(200, "The session has ended.")
      }
    }
  }

  static func secret(in request: LocalRequest) -> SessionSecret? {
    let fields = request.fields
    guard let range = fields.first(.authorization).flatMap({ fields.credentials(at: $0, scheme: "bearer") }),
      case let token = String(fields[range]), token.hasPrefix(prefix)
    else { return nil }
    return SessionSecret(text: String(token.dropFirst(prefix.count)))
  }

  /// Proceeds with the administrator that the session's user is now, or responds with a refusal.
  static func authenticate(
    _ secret: SessionSecret, of request: LocalRequest, from address: IPAddress, in gateway: any RunningGateway,
    then proceed: @escaping (Configuration.Administrator) throws(LocalRequestError) -> Void
  ) {
    var lookup = request
    lookup.sender = .anonymous(IPRange(ofHostAt: address))
    gateway.control.findSession(secret, kind: .console, for: lookup) { result in
      request.catchingErrors { () throws(LocalRequestError) in
        guard let user = try result.get()?.user, let administrator = gateway.snapshot.administrator(user) else {
          throw .noConsoleSession
        }
        try proceed(administrator)
      }
    }
  }
}

extension ConfigurationSnapshot {
  /// Returns the access that `admin.sign_in` gives a user, or nil if it gives none.
  func administrator(_ user: RegisteredUser) -> Configuration.Administrator? {
    let access = configuration.admin?.signIn?.access(of: authenticator.identity(of: user))
    return access.map { Configuration.Administrator(name: user.name, access: $0) }
  }
}

extension Configuration {
  /// Returns the `admin.sign_in` section, or throws the error response of a gateway that has none.
  func consoleSignIn() throws(LocalRequestError) -> ConsoleSignIn {
    guard let signIn = admin?.signIn else { throw LocalRequestError(404, "The console takes only admin tokens.") }
    return signIn
  }
}

extension LocalRequestError {
  fileprivate static var noConsoleSession: LocalRequestError {
    LocalRequestError(
      401, "The session has ended, or gives no access any more.", header: ("WWW-Authenticate", "Bearer"))
  }
}
