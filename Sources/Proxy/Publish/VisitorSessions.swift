import SallyportMetrics
import SallyportPolicy
import SallyportTransport
import SallyportWire

/// The visitors' sessions that one worker has seen, so that only a session's first request waits for the registry.
///
/// Whatever ends a session also counts as a change to its user, which every node is told of. The user's sessions are
/// then read again.
final class VisitorSessions {
  /// The number of sessions beyond which those without a running request are forgotten.
  private static let sessionLimit = 32768
  /// The most bytes that all requests which wait for the registry may hold.
  private static let waitingBytesLimit = 16 << 20
  /// What a waiting request holds beside its head.
  private static let overheadBytes = 1 << 10

  private weak var worker: Worker?
  /// The identity behind each session, by the digest of its secret.
  private var identities: [Digest: Identity] = [:]
  /// The requests that wait for each session that is being read.
  private var waiters: [Digest: [(Termination?) -> Void]] = [:]
  private var waitingBytes = 0
  /// The sessions that must be read again, once the read that is under way has ended.
  private var unconfirmed: Set<Digest> = []
  private var isConfirming = false

  func start(for worker: Worker) {
    self.worker = worker
  }

  func identity(withDigest digest: Digest) -> Identity? {
    identities[digest]
  }

  /// Throws if a running task's session has ended.
  func checkIsOpen(_ session: VisitorSession?) throws(Termination) {
    if let session, identities[session.digest] == nil { throw .sessionEnded }
  }

  /// Reads a session from the registry. `completion` is given the reason if it does not count, and may be called before
  /// this returns.
  func lookUp(
    _ digest: Digest, for address: IPAddress, holding bytes: Int, completion: @escaping (Termination?) -> Void
  ) {
    guard let signIn = worker?.localEndpoints.visitorSignIn else { return completion(.sessionEnded) }
    let charge = bytes + Self.overheadBytes
    guard waitingBytes + charge <= Self.waitingBytesLimit else { return completion(.registryUnavailable) }
    waitingBytes += charge
    let isFirst = waiters[digest] == nil
    waiters[digest, default: []].append { [self] problem in
      waitingBytes -= charge
      completion(problem)
    }
    guard isFirst else { return }

    signIn.findSessions([digest], for: address) { [self] sessions in
      let problem = sessions.map { $0.first.map(add) ?? .sessionEnded } ?? .registryUnavailable
      for waiter in waiters.removeValue(forKey: digest) ?? [] { waiter(problem) }
    }
  }

  /// Gives each session the identity that it has under a new configuration.
  func renewIdentities() {
    identities = identities.compactMapValues { try? worker?.identities.revalidate($0) }
  }

  /// Takes in a change to the registry. A user who is shut out loses their sessions at once. Those of the other users
  /// whom it concerns are read again.
  func apply(_ changes: ChangeSet) {
    for (digest, identity) in identities where changes.concerns(identity.caselessUser) {
      identities[digest] = try? worker?.identities.revalidate(identity)
      if identities[digest] != nil { unconfirmed.insert(digest) }
    }
    confirm()
  }

  /// Remembers a session, or returns why it does not count.
  private func add(_ session: VisitorSession) -> Termination? {
    guard let worker else { return .sessionEnded }
    // Sessions in use stay, so the table can remain over the limit. It is then swept again only at the next multiple.
    if identities.count >= Self.sessionLimit, identities.count.isMultiple(of: Self.sessionLimit) {
      let inUse = Set(worker.tasks.members.compactMap(\.identity.visitorSession?.digest))
      identities = identities.filter { inUse.contains($0.key) }
    }
    do {
      let identity = try worker.identities.authenticator.identity(of: session)
      try worker.identities.admit(identity)
      identities[session.digest] = identity
      return nil
    } catch {
      return error
    }
  }

  /// Reads the unconfirmed sessions, and ends what runs under those that are gone. If the registry can't be read, all of
  /// them count as gone until it can.
  private func confirm() {
    guard !isConfirming, !unconfirmed.isEmpty, let worker, let signIn = worker.localEndpoints.visitorSignIn else {
      return
    }
    let asked = unconfirmed
    unconfirmed = []
    isConfirming = true
    signIn.findSessions(Array(asked), for: nil) { [self] found in
      isConfirming = false
      let gone = asked.subtracting((found ?? []).map(\.digest))
      for digest in gone { identities[digest] = nil }
      if !gone.isEmpty {
        worker.upstreams.pool.pauseQueues {
          for task in worker.tasks.members where task.identity.visitorSession.map({ gone.contains($0.digest) }) == true
          {
            task.reauthorize()
          }
        }
      }
      confirm()
    }
  }
}

extension Termination {
  static var sessionEnded: Termination { Termination(.unauthenticated, cause: "the session has ended") }
}
