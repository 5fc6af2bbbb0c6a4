import SallyportConfiguration
import SallyportPolicy
import SallyportRegistry
import SallyportWire

/// The session of a browser that has signed in to the portal.
struct PortalSession: Sendable {
  private static let cookieName = "__Host-sallyport-session"
  /// The seconds after the provider has authenticated somebody for which their session is fresh.
  private static let freshness = 300

  /// The user as they are now.
  let user: RegisteredUser
  /// When the user signed in, in seconds since 1970.
  let signedIn: Int
  /// Whether the provider has authenticated the user within the last five minutes.
  let isFresh: Bool
  private let secret: SessionSecret

  /// The token that a form must carry to change something. No other site knows it, and it does not reveal the cookie.
  var changeToken: String { "change \(secret.text)".s256 }

  /// The header that makes a browser forget its session.
  static var expiredCookie: (name: StaticString, value: String) { setCookie(cookieName, to: "", for: 0) }

  static func cookie(_ secret: SessionSecret) -> (name: StaticString, value: String) {
    setCookie(cookieName, to: secret.text, for: StoredSession.Kind.portal.lifetime)
  }

  static func secret(in request: LocalRequest) -> SessionSecret? {
    request.cookie(cookieName).map(SessionSecret.init)
  }

  /// Gives the request's session, or nil if it has none that counts. The body can still be read afterwards.
  static func find(
    for request: LocalRequest, in control: ControlPlane,
    completion: @escaping (Result<PortalSession?, LocalRequestError>) -> Void
  ) {
    guard let secret = secret(in: request) else { return completion(.success(nil)) }
    control.findSession(secret, kind: .portal, for: request) { result in
      completion(
        result.map { found in
          guard let (session, user) = found else { return nil }
          let isFresh = isFresh(authenticatedAt: session.detail.flatMap { Int($0) })
          return PortalSession(user: user, signedIn: session.signedIn, isFresh: isFresh, secret: secret)
        })
    }
  }

  /// Signs out, here and at all published servers. The response should carry `expiredCookie`.
  func end(
    for request: LocalRequest, in control: ControlPlane, completion: @escaping (Result<Void, LocalRequestError>) -> Void
  ) {
    control.endSession(secret, withVisitsOf: [user.id], for: request, completion: completion)
  }

  /// Throws unless the person's sign-in would make a fresh session. A browser can drop the parameters that ask for one.
  static func checkIsFresh(_ person: Person) throws(SignInFailure) {
    guard !isFresh(authenticatedAt: person.authenticated) else { return }
    throw .refused(
      "This needs a fresh sign-in, and your company's sign-in service did not confirm one. Sign out there and try "
        + "again, or set the device up with `sallyport login`.",
      cause: "the auth_time of \(person.name.quoted) is missing or more than \(freshness / 60) minutes ago")
  }

  private static func isFresh(authenticatedAt time: Int?) -> Bool {
    time.map { abs(Instant.unixTime - $0) <= freshness } ?? false
  }
}
