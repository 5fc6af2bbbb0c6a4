import FoundationEssentials

/// The state of one authentication method within one request. It produces values for `Authorization`.
@NetworkActor protocol AuthenticationScheme: AnyObject {
  var method: Challenge.Method { get }
  /// The error that kept it from answering, unless the app chose not to.
  var failure: ClientError? { get }

  /// Returns a value to send before any challenge, for a server that is known to want it.
  func preemptiveAuthorization() async -> String?
  /// Returns the answer to a challenge. Once it has returned nil, it is not asked again.
  func answer(_ challenge: Challenge) async throws -> String?
  /// Reports whether the server accepted the last value.
  func finish(isAccepted: Bool)
}

extension FetchPipeline {
  /// The most failed answers from the app, so that a handler which repeats a wrong password comes to an end.
  private static let failureLimit = 10
  /// The most challenges to one request, counting those for stored credentials and for every method.
  private static let roundLimit = 32

  /// Sends a request, and answers its challenges. The app's own `Authorization` header is sent first, and replaced only
  /// if the server challenges it.
  func answeringChallenges(_ request: Request, to target: HTTPURL) async throws -> FetchResult {
    var pipeline = self
    pipeline.challengeHandler = request.challengeHandler ?? configuration.challengeHandler
    let all: [any AuthenticationScheme] = [
      NegotiateAuthentication(for: target, in: pipeline),
      BasicAuthentication(for: target, url: request.url, in: pipeline),
    ]
    var remaining = all.filter { !configuration.refusedAuthenticationMethods.contains($0.method) }
    var request = request
    var activeScheme: (any AuthenticationScheme)?
    for candidate in remaining where request.headers["Authorization"] == nil {
      guard let value = await candidate.preemptiveAuthorization() else { continue }
      request.headers["Authorization"] = value
      activeScheme = candidate
    }

    var lastScheme: (any AuthenticationScheme)?
    for _ in 0..<Self.roundLimit {
      let fetched = try await withCookies(request, to: target)
      activeScheme.take()?.finish(isAccepted: fetched.response.status != 401)
      guard fetched.response.status == 401 else { return fetched }
      for challenge in Challenge.all(in: fetched.response.headers, from: target.origin, among: remaining.map(\.method))
      {
        guard activeScheme == nil, let candidate = remaining.first(where: { $0.method == challenge.method }) else {
          continue
        }
        log?.challenged(with: challenge)
        if let value = try await candidate.answer(challenge) {
          request.headers["Authorization"] = value
          activeScheme = candidate
        } else {
          remaining.removeAll { $0 === candidate }
        }
      }
      guard activeScheme != nil else {
        // If another method was tried, that one's 401 says more.
        if let failure = (lastScheme.map { [$0] } ?? all).compactMap({ $0.failure }).first { throw failure }
        return fetched
      }
      lastScheme = activeScheme
      await fetched.discard()
    }
    throw ClientError(.unauthenticated, "\(target.origin) has challenged one request \(Self.roundLimit) times")
  }

  /// Asks the app for a password. Returns nil if the app refuses the method, or has no handler.
  func askForPassword(_ challenge: Challenge) async throws -> UserPassword? {
    guard challenge.previousFailureCount < Self.failureLimit else {
      throw ClientError(
        .unauthenticated, "\(Self.failureLimit) answers to a challenge have failed: \(challenge.previousFailure ?? "")")
    }
    switch try await job.untimed({ try await challengeHandler?(challenge) }) {
    case .use(let user, let password): return UserPassword(user: user, password: password)
    case .cancel: throw ClientError.cancelled
    case .refuseMethod, nil: return nil
    }
  }
}
