import FoundationEssentials
import SallyportBroker
import SallyportCrypto
import SallyportDeviceCore
import SallyportDeviceProtocol
import SallyportSecureStore

/// An app that authentication delegates may unlock.
///
/// Whenever it and a delegate are both unlocked, it links its store to that delegate. Once a delegate has unlocked it, the
/// two share one idle time: its activity postpones the delegate's lock, and that lock locks it too.
@NetworkActor final class DelegateFollower {
  /// The delegate that has unlocked this app. It may run in several processes, and a lock in any of them counts.
  private struct Source {
    let app: String
    var lastActivityReport: Date
  }

  /// Activity is reported at most ten times in the idle time. The delegate can thus lock a tenth early, and never late.
  private static let reportsPerIdleTime = 10.0

  private unowned let apps: LocalApps
  private var source: Source?
  /// The delegates that the store was last brought in line with, and whether it was open then.
  private var followed: (delegates: [String], isAuthorized: Bool)?
  private var lastUpdate: Task<Void, Never>?
  /// The delegates that calls of `unlock` are waiting for, once for each call.
  private var awaited: [[String]] = []
  private var announcementCount = 0
  private let announced = LoopCondition()
  /// Whether `reopen` does anything.
  var reopensOnDemand = false
  /// The attempt that calls of `reopen` share, while it runs.
  private var reopening: Task<Bool, Never>?

  init(of apps: LocalApps) {
    self.apps = apps
  }

  var roles: [Broker.Role] {
    // An app that its gateway refuses knows of no delegates, and must still hear when its source locks.
    let known = delegates ?? source.map { [$0.app] } ?? []
    return (known + awaited.joined()).map(Broker.Role.follower)
  }

  /// The apps that may unlock this one, or nil while that is unknown. A delegate follows only those of a higher rank, so
  /// that no two keep each other unlocked.
  private var delegates: [String]? {
    let snapshot = apps.snapshot
    return snapshot.localApps.map { view in Array(view.delegates.prefix { $0 != snapshot.names?.app }) }
  }

  // MARK: Unlocking

  /// Unlocks the device with the first delegate that can. With `waiting`, it tries again whenever a delegate is unlocked.
  func unlock(waiting: Bool) async throws {
    while true {
      let links = try await blocking { [store = apps.store] in store.delegations }
      guard !links.isEmpty else {
        throw ClientError(
          .delegateUnavailable, "no authentication delegate can unlock this store, so it needs its password")
      }
      let names = links.map(\.delegate)
      let announcementsBefore = announcementCount
      awaited.append(names)
      defer {
        if let index = awaited.firstIndex(of: names) { awaited.remove(at: index) }
        try? apps.publishRoles()
      }
      try apps.publishRoles()
      if try await unlock(withOneOf: links) { return }
      guard waiting else {
        throw ClientError(.delegateUnavailable, "start and unlock the app \(names.joined(separator: " or ")) first")
      }
      try await announced.wait { announcementCount != announcementsBefore || isOpen || apps.snapshot.state == .wiped }
      if isOpen { return }
    }
  }

  /// Unlocks a device that needs only its password, if it has asked for that. Returns whether it has been unlocked.
  @discardableResult func reopen() async -> Bool {
    guard reopensOnDemand, [.passwordRequired, .idleLocked].contains(apps.snapshot.state) else { return false }
    let attempt =
      reopening
      ?? Task { [apps] in
        defer { apps.follower.reopening = nil }
        return (try? await unlock(waiting: false)) != nil
      }
    reopening = attempt
    return await attempt.value
  }

  /// Whether the store is open, and not only for work in the background.
  private var isOpen: Bool { apps.snapshot.state == .authorized && !apps.store.wasUnlockedWithSavedKey }

  private func unlock(withOneOf links: [Delegation]) async throws -> Bool {
    for link in links {
      let request = BrokerRequest.releaseKey(ticket: DelegationTicket(app: link.app, salt: link.salt))
      for instance in (try? apps.broker.instances(of: .delegate(app: link.delegate))) ?? [] {
        let reply = try? await apps.ask(request, of: instance, for: DelegatedKey.self)
        try Task.checkCancellation()
        if let reply, try await unlock(with: reply.key, from: link.delegate, at: instance) { return true }
      }
    }
    return false
  }

  /// Returns false if the key doesn't fit, or the delegate has been locked or withdrawn meanwhile.
  private func unlock(with key: String, from delegate: String, at instance: String) async throws -> Bool {
    do {
      try await apps.runtime?.unlock { [store = apps.store] in try store.unlock(delegatedKey: key, from: delegate) }
    } catch let error as SecureStoreError where error.kind == .wrongPassword {
      return false
    }
    source = Source(app: delegate, lastActivityReport: apps.clock.date)
    follow(apps.snapshot)
    if await reportActivity(to: delegate, at: instance) == .locked { delegateLocked(delegate) }
    guard source != nil else { return false }
    apps.runtime?.note("delegate.unlocked", ["app": .word(delegate)])
    return true
  }

  // MARK: One idle time

  func userWasActive() {
    guard let source, let idleLock = apps.snapshot.idleLock else { return }
    let now = apps.clock.date
    guard abs(now.timeIntervalSince(source.lastActivityReport)) >= Double(idleLock) / Self.reportsPerIdleTime else {
      return
    }
    self.source?.lastActivityReport = now
    for instance in (try? apps.broker.instances(of: .delegate(app: source.app))) ?? [] {
      apps.inBackground { [self] in await reportActivity(to: source.app, at: instance) }
    }
  }

  func delegateLocked(_ delegate: String) {
    guard source?.app == delegate else { return }
    source = nil
    if apps.store.wasUnlockedByDelegate { apps.runtime?.lockWithDelegate() }
  }

  /// Returns the reason if the delegate refuses. One that has ended, or doesn't answer, leaves this app to its own idle time.
  @discardableResult private func reportActivity(to delegate: String, at instance: String) async -> BrokerRefusal
    .Reason?
  {
    guard apps.snapshot.state == .authorized else { return nil }
    do {
      let connection = try await apps.connect(to: instance, expecting: delegate)
      _ = try await connection?.ask(PeerRequest.activity, for: Acknowledgement.self)
      return nil
    } catch {
      return (error as? BrokerRefusal)?.reason
    }
  }

  // MARK: Links

  func follow(_ snapshot: DeviceSnapshot) {
    announced.notify()
    if !apps.store.wasUnlockedByDelegate { source = nil }
    guard let delegates else { return }
    if let source, !delegates.contains(source.app) {
      // The runtime is still publishing this snapshot, and must finish before its state changes again.
      self.source = nil
      apps.inBackground { [apps] in apps.runtime?.lockWithDelegate() }
    }
    let now = (delegates: delegates, isAuthorized: snapshot.state == .authorized)
    guard followed.map({ $0 != now }) ?? true else { return }
    let hasWork = !delegates.isEmpty || followed?.delegates != []
    followed = now
    if hasWork { apps.inBackground { [self] in await updateLinks() } }
  }

  func delegateUnlocked() async {
    announcementCount += 1
    announced.notify()
    await reopen()
    await updateLinks()
  }

  /// Links the store to each delegate that is running unlocked, and removes its links to apps that are no delegates.
  /// Updates take turns, so that none can bring back a link which a later one has removed.
  func updateLinks() async {
    let update = Task { [apps, lastUpdate] in
      await lastUpdate?.value
      guard let delegates else { return }
      for delegate in delegates where apps.snapshot.state == .authorized && delegate != source?.app {
        await link(to: delegate)
      }
      do { try await blocking { [store = apps.store] in try store.keepDelegations(to: delegates) } } catch {
        apps.runtime?.note("delegate.unlink_failed", ["code": .code(of: error)])
      }
    }
    lastUpdate = update
    await update.value
  }

  private func link(to delegate: String) async {
    let store = apps.store
    guard let app = apps.snapshot.names?.app else { return }
    for instance in (try? apps.broker.instances(of: .delegate(app: delegate))) ?? [] {
      do {
        guard let connection = try await apps.connect(to: instance, expecting: delegate) else { continue }
        let salt =
          try await blocking { store.delegations.first { $0.delegate == delegate }?.salt } ?? randomText(count: 32)
        let key = try await connection.ask(PeerRequest.link(salt: salt), for: DelegatedKey.self).key
        return try await blocking { try store.setDelegation(to: delegate, salt: salt, app: app, key: key) }
      } catch let refusal as BrokerRefusal where refusal.reason == .locked {
        // It says so when it has been unlocked.
      } catch {
        let code = ActivityEntry.Value.code(of: ClientError(asking: delegate, error))
        apps.runtime?.note("delegate.link_failed", ["app": .word(delegate), "code": code])
      }
    }
  }
}
