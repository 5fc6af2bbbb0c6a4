import SallyportConfiguration
import SallyportCrypto
import SallyportPolicy
import SallyportProxy
import SallyportRegistry
import SallyportTransport
import SallyportWire

/// One request of a browser that signs in: the one that is sent on to the provider, or the one that comes back from it.
struct SignInFlow {
  private let request: LocalRequest
  private let control: ControlPlane
  private let provider: ProviderClient
  private let publicURL: Origin
  private let address: IPAddress

  init(_ request: LocalRequest, from session: DeviceSession) throws(LocalRequestError) {
    guard let provider = session.control.signIn.provider(on: session.downstream.worker),
      let publicURL = session.snapshot.configuration.publicURL
    else { throw .noProvider }
    self.request = request
    self.provider = provider
    self.publicURL = publicURL
    control = session.control
    address = session.downstream.address
  }

  private var worker: Worker { provider.worker }
  private var network: DeviceRateLimits.Key { DeviceRateLimits.Key(address) }
  private var failureLimit: Int { worker.snapshot.configuration.limits.failedActivations }

  /// Redirects the browser to the provider.
  func begin(for purpose: SignInPurpose) {
    // The provider returns to `public_url`, and a cookie that was set for another name would not be sent there.
    guard request.host == nil || request.host == publicURL.server.host else {
      return request.redirect(to: "\(publicURL)\(request.target)")
    }
    let now = Instant.unixTime
    let cookie = BrowserCookie.all(in: request).first ?? BrowserCookie()
    let attempt = SignInAttempt(for: purpose, in: cookie, at: now)
    guard let key = worker.signingKeys.current(at: now) else {
      return fail(purpose, with: SignInFailure(LocalRequestError(503, "The gateway can't read its registry.")))
    }
    let authorization = attempt.authorizationRequest(in: cookie, returningTo: publicURL)
    askProvider(for: purpose) { completion in
      provider.authorizationURL(for: authorization, state: attempt.state(sealedWith: key), completion: completion)
    } then: { url in
      request.redirect(to: url, headers: [cookie.header])
    }
  }

  /// Takes the provider's answer. A request that this browser's own sign-in did not lead to is not counted as a
  /// failure: it costs nothing, and any web page could make a whole office send it.
  func finish() {
    guard let attempt = request.parameter("state").flatMap({ SignInAttempt(state: $0, keys: worker.signingKeys) })
    else {
      return refuseCallback("This is not the end of a sign-in that this gateway began.", cause: "its state is not ours")
    }
    guard let cookie = BrowserCookie.all(in: request).first(where: attempt.wasBegun) else {
      return refuseCallback(
        "This sign-in began in another browser or too long ago, or this browser keeps no cookies.",
        cause: "the browser lacks the cookie of its state")
    }
    let purpose = attempt.purpose
    let authorization = attempt.authorizationRequest(in: cookie, returningTo: publicURL)
    do {
      let code = try code(endingAttempt: attempt)
      try checkFailures()
      askProvider(for: purpose) { completion in
        provider.person(withCode: code, for: authorization, completion: completion)
      } then: { person in
        complete(purpose, as: person)
      }
    } catch {
      fail(purpose, with: error)
    }
  }

  private func code(endingAttempt attempt: SignInAttempt) throws(SignInFailure) -> String {
    guard !attempt.hasExpired(at: Instant.unixTime) else {
      throw SignInFailure(LocalRequestError(400, "The sign-in took more than \(SignInAttempt.lifetime / 60) minutes."))
    }
    // RFC 9207.
    if let issuer = request.parameter("iss"), issuer != provider.settings.issuer {
      throw .unproven("the answer comes from the issuer \(issuer.logExcerpt)")
    }
    if let error = request.parameter("error") {
      throw SignInFailure(
        status: 400,
        message: error == "access_denied"
          ? "The sign-in was cancelled, or your company's sign-in service did not allow it."
          : "Your company's sign-in service reported an error. The gateway's log tells its administrator which.",
        cause: "the provider answered \(error.logExcerpt) \((request.parameter("error_description") ?? "").logExcerpt)")
    }
    guard let code = request.parameter("code") else { throw .unproven("the provider's answer has no code") }
    return code
  }

  private func checkFailures() throws(SignInFailure) {
    do {
      try control.signIn.rateLimits.check(network, perMinute: failureLimit)
    } catch {
      throw SignInFailure(error)
    }
  }

  /// Makes a call to the provider, within the network's share of such calls.
  private func askProvider<Value>(
    for purpose: SignInPurpose, _ call: (@escaping ProviderClient.Completion<Value>) -> Void,
    then proceed: @escaping (Value) -> Void
  ) {
    guard let lease = control.signIn.share.lease(1, for: .anonymous(IPRange(ofHostAt: address))) else {
      let error = LocalRequestError(503, "Too many sign-ins are under way. Try again in a moment.")
      return fail(purpose, with: SignInFailure(error))
    }
    call { result in
      withExtendedLifetime(lease) {}
      switch result {
      case .success(let value): proceed(value)
      case .failure(let failure): fail(purpose, with: failure)
      }
    }
  }

  /// Saves what the sign-in says of the person, and redirects the browser with what it was for.
  private func complete(_ purpose: SignInPurpose, as person: Person) {
    let snapshot = worker.snapshot
    do {
      if purpose.isFresh { try PortalSession.checkIsFresh(person) }
    } catch {
      return fail(purpose, with: error)
    }
    let completion = SignInCompletion(
      purpose: purpose, person: person, address: address, earlierSession: PortalSession.secret(in: request))
    request.catchingErrors { () throws(LocalRequestError) in
      try control.requiredRegistryWriter().write(for: request.loop, from: request.requester) { [control] transaction in
        try completion.save(in: transaction, under: snapshot, limitedBy: control.signIn.rateLimits)
      } completion: { result in
        switch result.flatMap(\.self) {
        case .success(let next):
          request.redirect(to: next.url, headers: next.session.map { [PortalSession.cookie($0)] } ?? [])
        case .failure(let error): fail(purpose, with: SignInFailure(error, of: person))
        }
      }
    }
  }

  /// Logs a failure, and tells whoever waits for the sign-in.
  private func fail(_ purpose: SignInPurpose, with failure: SignInFailure) {
    control.diagnostics.logRateLimited("a sign-in for \(purpose.noun) from \(address) failed: \(failure.cause)")
    if failure.isCounted { control.signIn.rateLimits.count(network, perMinute: failureLimit) }
    let retry: String?
    switch purpose {
    case .device(let client): return request.redirect(to: client.url(error: failure.message))
    case .portal(let isFresh): retry = isFresh ? "/portal/sign-in?fresh=1" : "/portal/sign-in"
    case .visit(let visit): retry = visit.origin + visit.path
    case .console: retry = worker.snapshot.configuration.admin?.signIn?.url
    }
    request.respond(
      failedSignIn: failure.message, status: failure.status, retryingAt: retry,
      headers: failure.status == 429 ? [("Retry-After", "60")] : [])
  }

  private func refuseCallback(_ message: String, cause: String) {
    control.diagnostics.logRateLimited("a sign-in from \(address) failed: \(cause)")
    request.respond(failedSignIn: message + " Start it again.", status: 400)
  }
}

extension LocalRequestError {
  static var noProvider: LocalRequestError {
    LocalRequestError(404, "This gateway has no sign-in. Ask its administrator for an access key.")
  }
}
