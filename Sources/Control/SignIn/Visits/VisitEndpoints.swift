import SallyportConfiguration
import SallyportPolicy
import SallyportProxy
import SallyportRegistry
import SallyportTransport
import SallyportWire

/// The two ends of a visitor's sign-in on a published host, and the sessions that it leaves.
///
/// The provider returns only to `public_url`, and a cookie that is set there is not sent to another host. So the sign-in
/// ends with a code, which the browser trades for the published host's own cookie.
final class VisitEndpoints: VisitorSignIn {
  private let control: ControlPlane
  private let registryWriter: RegistryWriter
  private let loop: EventLoop

  /// Returns nil without a registry.
  init?(control: ControlPlane, on loop: EventLoop) {
    guard let registryWriter = control.registryWriter else { return nil }
    self.control = control
    self.registryWriter = registryWriter
    self.loop = loop
  }

  func redirectToSignIn(
    for head: RequestHead, on stream: any IncomingStream, at site: Origin, from session: ClientSession
  ) -> [(name: StaticString, value: String)]? {
    let configuration = session.worker.snapshot.configuration
    guard let publicURL = configuration.publicURL, let key = session.worker.signingKeys.current(at: Instant.unixTime)
    else { return nil }
    // Anybody can name any port in a request, and another port of the gateway's address may be another program's.
    let serverPort = configuration.accessList.publication(of: site.server.host)?.publication.port
    let isKnownPort = [Scheme.https.defaultPort, configuration.listen.port, serverPort].contains(site.server.port)
    let returnAddress = Endpoint(site.server.host, port: isKnownPort ? site.server.port : publicURL.server.port)

    let request = LocalRequest(head, on: stream, loop: loop)
    let cookie = BrowserCookie.all(in: request).first ?? BrowserCookie()
    let visit = VisitRequest(for: request.target, at: Origin(scheme: .https, server: returnAddress), in: cookie)
    let url = "\(publicURL)/portal/visit?request=\(visit.sealed(with: key))"
    return [("Location", url), ("Referrer-Policy", "no-referrer"), cookie.header]
  }

  func serveHandOver(_ head: RequestHead, on stream: any IncomingStream, at site: Origin, from session: ClientSession) {
    let request = LocalRequest(head, on: stream, loop: loop)
    guard request.method == .get, let code = request.parameter("code").map(SessionSecret.init) else {
      return request.respond(failedSignIn: "This is not the end of a sign-in.", status: 400, retryingAt: "/")
    }
    let host = site.server.host.description
    let cookies = BrowserCookie.all(in: request)
    let requester = Requester.anonymous(IPRange(ofHostAt: session.address))
    // Anybody can send a code, so a wrong one must cost no write.
    registryWriter.read(for: loop, from: requester) { registry in
      try registry.session(hash: code.hash, kind: .visitCode, at: Instant.unixTime)?.session.detail
    } completion: { [self] result in
      do throws(LocalRequestError) {
        guard let detail = try result.get(), let visit = try? VisitRequest(json: Array(detail.utf8)) else {
          throw .unusableCode
        }
        guard visit.host == host, cookies.contains(where: visit.wasBegun) else {
          return void(code, for: request, from: requester)
        }
        open(visit, with: code, boundTo: detail, for: request, from: requester)
      } catch {
        fail(request, with: error)
      }
    }
  }

  func findSessions(_ digests: [Digest], for address: IPAddress?, completion: @escaping ([VisitorSession]?) -> Void) {
    let requester = address.map { Requester.anonymous(IPRange(ofHostAt: $0)) } ?? .gateway("visits")
    registryWriter.read(for: loop, from: requester) { registry in
      try registry.sessions(hashes: digests.map(\.hex), kind: .visit, at: Instant.unixTime).compactMap(
        VisitorSession.init)
    } completion: { [self] result in
      guard let sessions = try? result.get() else { return completion(nil) }
      // The sign-in may have made the user, or changed their groups, on another node a moment ago.
      guard address != nil, sessions.contains(where: isNewerThanCache) else { return completion(sessions) }
      control.catchUp(for: loop) { [self] in findSessions(digests, for: nil, completion: completion) }
    }
  }

  /// Whether another node may have opened the session since this one last heard from the registry.
  private func isNewerThanCache(_ session: VisitorSession) -> Bool {
    let age = Instant.unixTime - (session.expiry - StoredSession.Kind.visit.lifetime)
    return control.mayBeBehind && age < StoredSession.Kind.visitCode.lifetime
  }

  /// Removes a code that has come to the wrong browser or host. Somebody may have sent their own sign-in's link to
  /// another person, and could use the code if they got to see it.
  private func void(_ code: SessionSecret, for request: LocalRequest, from requester: Requester) {
    registryWriter.write(for: loop, from: requester) { transaction in
      try transaction.removeSession(hash: code.hash)
    } completion: { [self] _ in
      fail(request, with: .unusableCode)
    }
  }

  /// Uses the code up, and sends the browser on with its session. The cookie has no date, so that it also ends when the
  /// browser of a borrowed machine is closed.
  private func open(
    _ visit: VisitRequest, with code: SessionSecret, boundTo detail: String, for request: LocalRequest,
    from requester: Requester
  ) {
    registryWriter.write(for: loop, from: requester) { transaction in
      let user = try transaction.redeem(code, kind: .visitCode, boundTo: detail).user
      return try transaction.open(.visit, for: user, detail: visit.host)
    } completion: { [self] result in
      switch result {
      case .success(let secret):
        let cookie = setCookie(Visit.cookieName.description, to: secret.text, for: nil)
        request.redirect(to: visit.origin + visit.path, headers: [cookie])
      case .failure(let error): fail(request, with: error)
      }
    }
  }

  /// Answers with the page of a failed sign-in. The registry's own message may name its host or its files, so that goes
  /// only to the log.
  private func fail(_ request: LocalRequest, with error: LocalRequestError) {
    control.diagnostics.logRateLimited("a visitor's sign-in got \(error.status): \(error.message)")
    let message = error.status == 503 ? "The gateway can't do this just now. Try again in a minute." : error.message
    request.respond(failedSignIn: message, status: error.status, retryingAt: "/")
  }
}

extension VisitorSession {
  fileprivate convenience init?(_ stored: StoredSession) {
    guard let digest = Digest(hex: stored.hash), let host = stored.detail.flatMap({ Host($0) }) else { return nil }
    self.init(digest: digest, userID: stored.userID, host: host, expiry: stored.expiry)
  }
}
