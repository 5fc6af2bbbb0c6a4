import FoundationEssentials

extension Fetch {
  private static let challengeLimit: Int = 10

  /// An `Authorization` field of the app's own is sent first, and replaced only if the server challenges it.
  func answeringChallenges(_ request: Request, to target: Target) async throws -> Answer {
    let methods = [Challenge.Method.basic].filter { !configuration.refusedAuthenticationMethods.contains($0) }
    var (request, basic) = (request, BasicAuthentication(for: target, url: request.url, in: self))
    if methods.contains(.basic), request.headers["Authorization"] == nil {
      request.headers["Authorization"] = basic.opening()
    }
    for _ in 0..<Self.challengeLimit {
      let answer = try await withCookies(request, to: target)
      guard answer.response.status == 401 else {
        basic.succeeded()
        return answer
      }
      var authorization: String?
      for challenge in Challenge.all(in: answer.response.headers, from: target.origin, among: methods)
      where authorization == nil {
        authorization = try await basic.answer(challenge)
      }
      guard let authorization else { return answer }
      await answer.discard()
      request.headers["Authorization"] = authorization
    }
    throw ClientError(
      .unauthenticated, "\(target.origin) has turned down \(Self.challengeLimit) answers to its challenge")
  }

  /// Nil if the app refuses the method, or has no handler.
  func askForPassword(_ challenge: Challenge, failures: Int) async throws -> Password? {
    var challenge = challenge
    challenge.previousFailureCount = failures
    switch try await job.untimed({ [challenge] in try await configuration.challengeHandler?(challenge) }) {
    case .use(let user, let password): return Password(user: user, password: password)
    case .cancel: throw ClientError.cancelled
    case .refuseMethod, nil: return nil
    }
  }
}

/// Basic authentication within one request: a remembered password, then the URL's, then the app's.
@Network private struct BasicAuthentication {
  private let fetch: Fetch
  private let target: Target
  private var fromURL: Password?
  private var tried: [Password] = []
  private var failures: Int = 0
  private var pending: (password: Password, realm: String?)?

  init(for target: Target, url: URL, in fetch: Fetch) {
    (self.target, fromURL, self.fetch) = (target, url.credential, fetch)
  }

  private var credentials: Credentials { fetch.session.credentials }

  mutating func opening() -> String? {
    guard fromURL == nil, let known = credentials.password(for: target) else { return nil }
    tried.append(known)
    return known.basicAuthorization
  }

  mutating func answer(_ challenge: Challenge) async throws -> String? {
    if pending.take() != nil { failures += 1 }
    if let last = tried.last { credentials.forget(last, forRealm: challenge.realm, at: target.origin) }
    let known =
      fromURL.take()
      ?? credentials.password(forRealm: challenge.realm, at: target.origin).flatMap { tried.contains($0) ? nil : $0 }
    guard let password = if let known { known } else { try await fetch.askForPassword(challenge, failures: failures) }
    else { return nil }
    tried.append(password)
    pending = (password, challenge.realm)
    return password.basicAuthorization
  }

  func succeeded() {
    if let pending { credentials.remember(pending.password, forRealm: pending.realm, at: target) }
  }
}
