import SallyportConfiguration
import SallyportCrypto
import SallyportPolicy
import SallyportProxy
import SallyportRegistry
import SallyportTransport
import SallyportWire

/// A request for one of the portal's pages, with the checks that they share.
struct PortalRequest {
  let request: LocalRequest
  let connection: DeviceSession

  init(_ request: LocalRequest, from connection: DeviceSession) {
    self.request = request
    self.connection = connection
  }

  var control: ControlPlane { connection.control }
  var configuration: Configuration { connection.snapshot.configuration }
  var support: HTML { .support(configuration.portal?.support) }

  /// Returns `public_url`, without which the portal offers nothing that names the gateway.
  func publicURL() throws(LocalRequestError) -> Origin {
    guard let url = configuration.publicURL else { throw LocalRequestError(404, "There is no such page.") }
    return url
  }

  /// Refuses a change that needs a fresh session. `purpose` completes "To ...".
  func askForFreshSignIn(to purpose: String) {
    let page: HTML = #"<section class="warning">\#(HTML.freshSignIn(to: purpose))</section>"#
    request.respond(page: page, title: "Sign in again", status: 403)
  }

  /// Runs `body`, and responds with a page about the error if it throws one.
  func showingErrors(_ body: () throws(LocalRequestError) -> Void) {
    do {
      try body()
    } catch {
      // The registry's own message may name its host or its files, so that goes only to the log.
      let isOutage = error.status == 503
      if isOutage { control.diagnostics.logRateLimited("a page of the portal got 503: \(error.message)") }
      let message = isOutage ? "The gateway can't do this just now. Try again in a minute." : error.message
      let page: HTML = """
        <section class="bad"><p>\(message)</p><p>If you need help, ask \(support).</p>
        <div class="actions"><a class="button" href="\(Portal.home)">Back to the portal</a></div></section>
        """
      request.respond(
        page: page, title: "That didn't work", status: error.status, headers: error.header.map { [$0] } ?? [])
    }
  }

  /// Returns a completion handler that passes a success on to `proceed`, and shows any error.
  func continuing<Value>(with proceed: @escaping (Value) throws(LocalRequestError) -> Void)
    -> (Result<Value, LocalRequestError>) -> Void
  {
    { result in showingErrors { () throws(LocalRequestError) in try proceed(result.get()) } }
  }

  /// Proceeds with the request's session, or with nil. Without a provider, a session from earlier no longer counts.
  func findSession(_ proceed: @escaping (PortalSession?) throws(LocalRequestError) -> Void) {
    guard configuration.directory?.oidc != nil else { return continuing(with: proceed)(.success(nil)) }
    PortalSession.find(for: request, in: control, completion: continuing(with: proceed))
  }

  /// Proceeds with the request's session, or refuses. A client certificate does not stand in for one.
  func requireSession(_ proceed: @escaping (PortalSession) throws(LocalRequestError) -> Void) {
    findSession { session throws(LocalRequestError) in
      guard let session else { throw .notSignedIn }
      try proceed(session)
    }
  }

  /// Throws if a page of another site has sent the request. An old browser may send neither header, and then the form's
  /// token or the link's secret decides alone.
  func refuseOtherSites() throws(LocalRequestError) {
    guard request.header("sec-fetch-site").map({ $0 == "same-origin" }) ?? true,
      request.header("origin").map({ $0 == configuration.publicURL?.description }) ?? true
    else { throw LocalRequestError(403, "Another site sent this request, so nothing was changed.") }
  }

  /// Proceeds with the session and the fields of a form, if that was sent by one of the session's own pages.
  func change(_ proceed: @escaping (PortalSession, [String: String]) throws(LocalRequestError) -> Void)
    throws(LocalRequestError)
  {
    try refuseOtherSites()
    request.readForm { form in
      requireSession { session throws(LocalRequestError) in
        // Comparing digests takes a time that says nothing about the token.
        guard let token = form["token"], Digest(of: token) == Digest(of: session.changeToken) else {
          throw LocalRequestError(403, "The page was out of date, so nothing was changed. Open it again.")
        }
        try proceed(session, form)
      }
    }
  }

  /// Runs a transaction for the session's user as they are then. It is refused if the session has ended meanwhile, so
  /// that nothing which was sent from a lost device is saved after its report.
  func write<Value: Sendable>(
    as session: PortalSession, priority: WritePriority = .ordinary,
    _ job: @escaping @Sendable (RegistryTransaction, RegisteredUser) throws -> Value,
    then proceed: @escaping (Value) throws(LocalRequestError) -> Void
  ) throws(LocalRequestError) {
    guard let hash = PortalSession.secret(in: request)?.hash else { throw .notSignedIn }
    try control.requiredRegistryWriter().write(
      for: request.loop, from: .user(CaselessName(session.user.name)), priority: priority,
      { transaction in
        guard let user = try transaction.session(hash: hash, kind: .portal, at: transaction.time)?.user else {
          throw LocalRequestError.notSignedIn
        }
        return try job(transaction, user)
      }, completion: continuing(with: proceed))
  }
}

extension PortalSession {
  /// The hidden field that each of the session's forms must have.
  var tokenField: HTML { #"<input type="hidden" name="token" value="\#(changeToken)">"# }
}

extension Digest {
  fileprivate init(of text: String) {
    self.init(of: text.utf8Span.span)
  }
}

extension LocalRequestError {
  fileprivate static var notSignedIn: LocalRequestError {
    LocalRequestError(403, "You are not signed in, or your session has ended. Nothing was changed.")
  }
}
