import SallyportCrypto
import SallyportPolicy
import SallyportRegistry
import SallyportWire

/// The secret of a session or a code. The registry has only its hash.
struct SessionSecret: Sendable {
  let text: String

  var hash: String { Digest(of: text.utf8Span.span).hex }

  static func random() -> SessionSecret { SessionSecret(text: randomText(count: 48)) }
}

extension StoredSession.Kind {
  /// The seconds from the sign-in to its end.
  var lifetime: Int {
    switch self {
    case .portal, .console, .visit: 8 * 3600
    case .deviceCode, .consoleCode, .visitCode: 60
    case .profileLink: 600
    }
  }
}

extension RegistryTransaction {
  /// Adds a session or a code, and returns its secret.
  func open(_ kind: StoredSession.Kind, for user: RegisteredUser, detail: String? = nil) throws -> SessionSecret {
    let secret = SessionSecret.random()
    try add(
      StoredSession(
        hash: secret.hash, kind: kind, userID: user.id, signedIn: time, expiry: time + kind.lifetime, detail: detail))
    return secret
  }

  /// Uses a code up, if it is bound to what the caller has proved. Returns its user, and when they signed in.
  func redeem(_ code: SessionSecret, kind: StoredSession.Kind, boundTo proof: String) throws -> (
    user: RegisteredUser, signedIn: Int
  ) {
    guard let (session, user) = try session(hash: code.hash, kind: kind, at: time), session.detail == proof else {
      throw LocalRequestError.unusableCode
    }
    try checkAccess(of: user)
    try removeSession(hash: code.hash)
    return (user, session.signedIn)
  }
}

extension LocalRequestError {
  static var unusableCode: LocalRequestError {
    LocalRequestError(403, "The code is used, more than a minute old, or from another sign-in. Sign in again.")
  }
}
