import FoundationEssentials

/// Basic authentication within one request. It tries the URL's password, then a remembered one, then the app's.
@NetworkActor final class BasicAuthentication: AuthenticationScheme {
  let method: Challenge.Method = .basic
  let failure: ClientError? = nil

  private let pipeline: FetchPipeline
  private let target: HTTPURL
  private var fromURL: UserPassword?
  private var tried: [UserPassword] = []
  private var failures: [String] = []
  private var pending: (password: UserPassword, realm: String?, isFromApp: Bool)?

  init(for target: HTTPURL, url: URL, in pipeline: FetchPipeline) {
    self.target = target
    fromURL = url.credential
    self.pipeline = pipeline
  }

  private var credentials: CredentialCache { pipeline.session.credentials }

  func preemptiveAuthorization() -> String? {
    guard fromURL == nil, let known = credentials.password(for: target) else { return nil }
    tried.append(known)
    return known.basicAuthorization
  }

  func answer(_ challenge: Challenge) async throws -> String? {
    if let last = tried.last { credentials.forget(last, forRealm: challenge.realm, at: target.origin) }
    let known =
      fromURL.take()
      ?? credentials.password(forRealm: challenge.realm, at: target.origin).flatMap { tried.contains($0) ? nil : $0 }
    guard
      let password =
        if let known { known } else { try await pipeline.askForPassword(challenge.repeated(after: failures)) }
    else { return nil }
    // The server would take what follows a colon for the start of the password.
    guard !password.user.utf8.contains(UInt8(ascii: ":")) else {
      throw ClientError(.badRequest, "a user's name can't hold a colon in Basic authentication")
    }
    tried.append(password)
    pending = (password, challenge.realm, known == nil)
    return password.basicAuthorization
  }

  func finish(isAccepted: Bool) {
    guard let (password, realm, isFromApp) = pending.take() else { return }
    if isAccepted {
      credentials.remember(password, forRealm: realm, at: target)
    } else if isFromApp {
      failures.append("\(target.origin) did not accept the name and password")
    }
  }
}
