import SallyportPolicy
import SallyportRegistry
import SallyportTransport
import SallyportWire

extension ControlPlane {
  /// Gives a session with its user as they are now, or nil if it has ended or the user is shut out. It reads the
  /// database, so that a session which has ended on one node has ended on all. The request's body waits meanwhile.
  func findSession(
    _ secret: SessionSecret, kind: StoredSession.Kind, for request: LocalRequest,
    completion: @escaping (Result<(session: StoredSession, user: RegisteredUser)?, LocalRequestError>) -> Void
  ) {
    guard let registryWriter else { return completion(.success(nil)) }
    request.stream.pauseReading()
    registryWriter.read(for: request.loop, from: request.requester) { registry in
      try registry.session(hash: secret.hash, kind: kind, at: Instant.unixTime)
    } completion: { [self] result in
      request.stream.resumeReading()
      completion(result.map { found in found.flatMap { admits($0.user) ? $0 : nil } })
    }
  }

  func endSession(
    _ secret: SessionSecret, withVisitsOf users: [String] = [], for request: LocalRequest,
    completion: @escaping (Result<Void, LocalRequestError>) -> Void
  ) {
    guard let registryWriter else { return completion(.success(())) }
    registryWriter.write(
      for: request.loop, from: request.requester,
      { transaction in
        try transaction.removeSession(hash: secret.hash)
        try transaction.endVisits(ofUsers: users)
      }, completion: completion)
  }

  /// Shutting a user out removes their sessions, but only once that is saved.
  private func admits(_ user: RegisteredUser) -> Bool {
    user.isActive && !user.hasEnded(atUnixTime: Instant.unixTime) && !disabledUsers.contains(CaselessName(user.name))
  }
}
