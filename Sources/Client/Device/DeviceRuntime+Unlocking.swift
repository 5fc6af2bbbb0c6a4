import FoundationEssentials
import SallyportPolicy
import SallyportSecureStore
import SallyportTransport
import SallyportWire

// What the user does to a device.

extension DeviceRuntime {
  /// Whether a password alone won't open it.
  private var isShutOut: Bool { [.locked, .offlineLocked, .wiped].contains(state) }

  func unlock(password: String, unlockKey: String?) async throws {
    if state == .wiped { try check() }
    try await open(with: password)
    guard unlockKey != nil || standing.lock != nil || isShutOut else { return }

    if let unlockKey { let _: Nothing = try await uplink.call("POST", "unlock", body: ["unlockKey": unlockKey]) }
    // Another process may have lifted the lock a moment ago.
    watch?.restart()
    _ = try await watch?.outcome(since: .now)
    if !isShutOut, standing.lock != nil, watch != nil { try await open(with: password) }
    if isShutOut || standing.lock != nil { try check() }
  }

  /// For a store that is open.
  func start() async throws {
    try await open(with: nil)
    _ = try await watch?.firstOutcome()
  }

  func stop() {
    watch.take()?.stop()
    membership.take()?.end()
    stopCount += 1
    standing.lock = .passwordRequired
    setReachable(false)
    settle()
  }

  func noteActivity() {
    if state == .authorized { standing.lastActivity = Date() }
  }

  /// A device that turns out to be shut out is locked again before this returns.
  private func open(with password: String?) async throws {
    let stopsBefore = stopCount
    try await holdingStore {
      do {
        let (enrolment, contact) = try await blocking { [secureStore] in
          if let password { try secureStore.unlock(password: password) }
          let files = DeviceFiles(in: secureStore)
          return (try files.enrolment(), try files.contact())
        }
        guard stopCount == stopsBefore else { throw standing.objection(in: state) ?? .cancelled }
        guard let enrolment else {
          throw ClientError(.notActivated, "the store at \(secureStore.directory) is not activated")
        }
        follow(enrolment, lastHeard: contact)
        standing.lock = nil
        standing.lastActivity = Date()
        // What it has heard while the store was locked.
        if standing.contact != contact { await membership?.save(standing.contact) }
      } catch let error as SecureStoreError where error.kind == .wiped {
        // By another process, which also tells the gateway.
        standing.isWiped = true
        stop()
        throw standing.objection(in: .wiped) ?? .cancelled
      }
    }
  }

  private func follow(_ enrolment: Enrolment, lastHeard stored: Contact?) {
    let isNew = membership?.enrolment.device != enrolment.device
    guard isNew || watch?.isLive == false else { return }
    standing.takeUp(stored, of: enrolment.device)
    signposts = ClientRoutes(standing.contact?.view.routes ?? [])
    guard isNew else { return }
    watch?.stop()
    membership?.end()
    membership = Membership(enrolment, in: secureStore, on: uplink, proxy: proxy)
    watch = Watch(for: self, appVersion: appVersion)
  }
}
