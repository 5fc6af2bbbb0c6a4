import SallyportConfiguration
import SallyportKerberos
import SallyportTransport
import SallyportWire

/// Users' tickets for services, shared by all workers. The KDC is asked once, however many wait for the answer.
package final class TicketCache: Sendable {
  struct Key: Hashable {
    let user: UserMapping.User
    let service: Principal

    var userName: String { user.localPart.description }
  }

  typealias Answer = Result<DelegatedTicket, KerberosError>

  private struct Entry {
    let answer: Answer
    let fetched: Instant = .now
    /// When to fetch a new ticket in the background.
    var renewal: Instant
    let expiry: Instant
  }

  private struct State {
    var entries: [Key: Entry] = [:]
    /// The waiters for each request to the KDC that is queued or running.
    var waiters: [Key: [ObjectIdentifier: @Sendable (Answer) -> Void]] = [:]
  }

  private static let limit = 8192
  /// How long to wait before asking the KDC again after an answer that did not help.
  private static let retryDelay: Interval = .seconds(5)

  let settings: Configuration.Kerberos
  package let delegation: KerberosDelegation
  private let logins: KerberosLoginPool
  private let state = Locked(State())

  init(under settings: Configuration.Kerberos, delegation: KerberosDelegation) {
    self.settings = settings
    self.delegation = delegation
    logins = KerberosLoginPool(under: settings)
  }

  package var count: Int { state.withLock { $0.entries.count } }

  /// Returns the cached result, if there is one. Otherwise the result goes to `reply`, on another thread.
  func answer(for key: Key, waiter: ObjectIdentifier, reply: @escaping @Sendable (Answer) -> Void) -> Answer? {
    state.withLock { state in
      let now = Instant.now
      if let entry = state.entries[key], now < entry.expiry {
        if entry.renewal <= now { _ = startFetch(of: key, in: &state) }
        delegation.statistics.withLock { $0.cacheHits += 1 }
        return entry.answer
      }
      guard startFetch(of: key, in: &state) else {
        return .failure(KerberosError(.unavailable, "too many requests wait for the KDC"))
      }
      state.waiters[key]?[waiter] = reply
      return nil
    }
  }

  func withdraw(_ waiter: ObjectIdentifier, from key: Key) {
    state.withLock { $0.waiters[key]?[waiter] = nil }
  }

  /// Renews a ticket soon because a server rejected it, as happens when its key has changed.
  func renewEarly(_ key: Key) {
    state.withLock { state in
      guard let entry = state.entries[key] else { return }
      state.entries[key]?.renewal = min(entry.renewal, entry.fetched + Self.retryDelay)
    }
  }

  private func startFetch(of key: Key, in state: inout State) -> Bool {
    guard state.waiters[key] == nil else { return true }
    guard delegation.kdcThreads.submit(for: key.userName, { self.fetch(key) }) else { return false }
    state.waiters[key] = [:]
    return true
  }

  private func fetch(_ key: Key) {
    guard isStillWanted(key) else { return }
    let answer = Answer { () throws(KerberosError) in try logins.ticket(of: key.user, for: key.service) }
    let result =
      switch answer {
      case .success: "ok"
      case .failure(let error): error.kind.rawValue
      }
    delegation.statistics.withLock { $0.requests[result, default: 0] += 1 }
    let (waiters, displaced) = state.withLock { state in
      (state.waiters.removeValue(forKey: key) ?? [:], Self.store(answer, for: key, in: &state.entries))
    }
    for reply in waiters.values { reply(answer) }
    // Freeing a ticket calls the library, which must not happen under the lock.
    withExtendedLifetime(displaced) {}
  }

  /// Whether a queued fetch is still needed. After an outage, the queue is full of requests whose clients have left.
  private func isStillWanted(_ key: Key) -> Bool {
    state.withLock { state in
      let isRenewal = state.entries[key].map { .now < $0.expiry } ?? false
      if !isRenewal, state.waiters[key]?.isEmpty == true { state.waiters[key] = nil }
      return state.waiters[key] != nil
    }
  }

  /// Caches a result, and returns the entries that it displaced.
  private static func store(_ answer: Answer, for key: Key, in entries: inout [Key: Entry]) -> [Entry] {
    let entry: Entry
    switch answer {
    case .success(let ticket):
      // A ticket must still be good when its request has been dialled and sent.
      let usable = max(0, ticket.lifetime - min(60, max(2, ticket.lifetime / 8)))
      entry = Entry(answer: answer, renewal: .now + .milliseconds(usable * 500), expiry: .now + .seconds(usable))
    case .failure(let error) where error.kind == .refused:
      entry = Entry(answer: answer, renewal: .never, expiry: .now + retryDelay)
    case .failure:
      entries[key]?.renewal = .now + retryDelay
      return []
    }
    let replaced = entries.updateValue(entry, forKey: key)
    guard entries.count > limit else { return replaced.map { [$0] } ?? [] }
    let soonestToExpire = entries.sorted { $0.value.expiry < $1.value.expiry }.prefix(limit / 8)
    return soonestToExpire.compactMap { entries.removeValue(forKey: $0.key) }
  }
}
