import FoundationEssentials
import SallyportDeviceProtocol
import SallyportPolicy

// The events that come from the gateway: a new view, and the failure to get one.

extension DeviceRuntime {
  private static let wipeConfirmationAttempts = 4

  func apply(_ view: DeviceView) async throws {
    guard let enrolmentManager else { return }
    machine.received(view, at: scheduler.date)
    judgeMachine()
    setReachable(true)
    guard view.state != .wiped else { return try await wipe() }
    if let entries = view.routes { routes = ClientRoutes(entries) }
    enrolmentManager.updateTrust(to: view.gatewayAuthorities)
    await usingStore {
      await followPasswordPolicy()
      await removeKeyPartIfLocked(by: view)
      await enforcePasswordRequirement()
      await enrolmentManager.save(machine.contact)
    }
    await markContactIfClosed()
    await saveKeyIfDue()
    try await renewIfDue()
  }

  func subscriptionFailed(with error: any Error) {
    note(ActivityEntry.gatewayFailure, ["code": .code(of: error)])
    let failure = error as? any DeviceCallError
    let isRejected = failure?.isUnauthenticated == true
    if isRejected { machine.certificateRejected() }
    setReachable(failure?.isRefusal == true || isRejected || currentState() == .wiped)
    enforceState()
  }

  /// Fetches the gateway's view again, and returns once that is in effect or the attempt has failed.
  /// - Returns: Whether the device is up to date, or has no gateway to ask.
  /// - Throws: An error if the task is cancelled.
  @discardableResult package func refresh() async throws -> Bool {
    subscription?.restart()
    return try await subscription?.waitUntilLive(orFailureSince: scheduler.now) == nil
  }

  /// Puts a jump of a simulated clock into effect. Unlike after a sleep, a connected device has stayed in contact.
  package func timePassed() {
    if snapshot.isReachable, let view = machine.contact?.view { machine.received(view, at: scheduler.date) }
    enforceState()
  }

  /// Does the periodic work of a device that is connected but gets no new view.
  func saveContactAndRenew() async {
    await enrolmentManager?.save(machine.contact)
    await markContactIfClosed()
    if machine.contact?.view.storePassword != nil {
      await usingStore(followPasswordPolicy)
      await followForeignLockout()
    }
    try? await renewIfDue()
  }

  private func renewIfDue() async throws {
    guard let view = machine.contact?.view else { return }
    let expiry = try await enrolmentManager?.renewIfDue(under: view) { note("renewal.failed", ["code": .code(of: $0)]) }
    guard let expiry else { return }
    delegate.deliver(.certificateRenewed(expires: expiry))
    subscription?.restart()
  }

  /// Erases the store and confirms that. Tasks end last, since a program may exit when its task does. If the store can't
  /// be erased, the subscription reconnects and the wipe is tried again.
  private func wipe() async throws {
    defer { delegate.abortTasks(with: machine.compliance.wipeError) }
    try await scheduler.runBlocking { [storage = environment.storage] in try storage.wipe() }
    var backoff = Backoff()
    for _ in 0..<Self.wipeConfirmationAttempts {
      guard (try? await transport.call(.confirmWipe)) == nil else { break }
      delegate.abortTasks(with: machine.compliance.wipeError)
      try? await stateChanged.wait(atMost: backoff.next(random: scheduler.random)) { false }
    }
    storeWasErased()
  }
}
