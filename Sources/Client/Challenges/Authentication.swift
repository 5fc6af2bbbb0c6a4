import FoundationEssentials

/// One method's part in one request. What it gives is a value for `Authorization`.
@Network protocol Authentication: AnyObject {
  var method: Challenge.Method { get }
  /// What kept it from answering, unless that was the app's choice.
  var obstacle: ClientError? { get }

  /// For a server that is known to want it.
  func opening() async -> String?
  /// After nil, it is not asked again.
  func answer(_ challenge: Challenge) async throws -> String?
  /// Tells it what became of the last value that it gave.
  func conclude(isAccepted: Bool)
}

extension Fetch {
  /// So that a handler which repeats a wrong password comes to an end.
  private static let failureLimit = 10
  /// With those for stored credentials, and for more than one method.
  private static let roundLimit = 32

  /// An `Authorization` field of the app's own is sent first, and replaced only if the server challenges it.
  func answeringChallenges(_ request: Request, to target: Target) async throws -> Answer {
    let all: [any Authentication] = [
      NegotiateAuthentication(for: target, in: self), BasicAuthentication(for: target, url: request.url, in: self),
    ]
    var open = all.filter { !configuration.refusedAuthenticationMethods.contains($0.method) }
    var request = request
    var speaker = (any Authentication)?.none
    for candidate in open where request.headers["Authorization"] == nil {
      guard let value = await candidate.opening() else { continue }
      request.headers["Authorization"] = value
      speaker = candidate
    }

    var lastSpeaker: (any Authentication)?
    for _ in 0..<Self.roundLimit {
      let answer = try await withCookies(request, to: target)
      speaker.take()?.conclude(isAccepted: answer.response.status != 401)
      guard answer.response.status == 401 else { return answer }
      for challenge in Challenge.all(in: answer.response.headers, from: target.origin, among: open.map(\.method)) {
        guard speaker == nil, let candidate = open.first(where: { $0.method == challenge.method }) else { continue }
        if let value = try await candidate.answer(challenge) {
          request.headers["Authorization"] = value
          speaker = candidate
        } else {
          open.removeAll { $0 === candidate }
        }
      }
      guard speaker != nil else {
        // Where another method had its turn, that one's 401 says more.
        if let obstacle = (lastSpeaker.map { [$0] } ?? all).compactMap({ $0.obstacle }).first { throw obstacle }
        return answer
      }
      lastSpeaker = speaker
      await answer.discard()
    }
    throw ClientError(.unauthenticated, "\(target.origin) has challenged one request \(Self.roundLimit) times")
  }

  /// Nil if the app refuses the method, or has no handler.
  func askForPassword(_ challenge: Challenge) async throws -> Password? {
    guard challenge.previousFailureCount < Self.failureLimit else {
      throw ClientError(
        .unauthenticated, "\(Self.failureLimit) answers to a challenge have failed: \(challenge.previousFailure ?? "")")
    }
    switch try await job.untimed({ try await configuration.challengeHandler?(challenge) }) {
    case .use(let user, let password): return Password(user: user, password: password)
    case .cancel: throw ClientError.cancelled
    case .refuseMethod, nil: return nil
    }
  }
}
