import FoundationEssentials
import SallyportDeviceProtocol
import SallyportPolicy

/// Runs one device. It feeds events to a `DeviceStateMachine`, and does what that returns: it locks the store, ends
/// tasks and tells the app. Its extensions handle the events from the user, from tasks and from the gateway.
///
/// It must be used, and released, on its scheduler's actor.
package final class DeviceRuntime {
  let environment: DeviceEnvironment
  let delegate: any DeviceDelegate
  /// Notified whenever the state has been enforced.
  let stateChanged: AsyncCondition

  var machine = DeviceStateMachine()
  var routes = ClientRoutes([])
  var complianceWatch = ComplianceWatch()
  // These two exist from the first `unlock` until `lock` or a wipe.
  var enrolmentManager: EnrolmentManager?
  var subscription: ConfigurationSubscription?
  /// The streams that push channels have open, which `lock` ends.
  var channelStreams: [ObjectIdentifier: EventStreamReader] = [:]
  /// The number of calls to `lock`, by which an unlock notices that one has overtaken it.
  var lockCount = 0
  /// The number of calls that are using an unlock key.
  var unlockKeyUseCount = 0
  /// Whether the saved key has been looked after since the store was last opened.
  var hasCheckedSavedKey = false
  /// The number of times that the gateway has become reachable.
  private(set) var reconnectCount = 0
  /// The state as it was last published.
  private(set) var snapshot = DeviceSnapshot()

  private let timer: any DeviceTimer
  private var nextCheck = Date.distantFuture
  private var storeUseCount = 0

  package init(in environment: DeviceEnvironment, delegate: any DeviceDelegate) {
    self.environment = environment
    self.delegate = delegate
    stateChanged = AsyncCondition(on: environment.scheduler)
    timer = environment.scheduler.makeTimer()
  }

  deinit {
    subscription?.stop()
    environment.transport.close()
  }

  var scheduler: any DeviceScheduler { environment.scheduler }
  var transport: any DeviceTransport { environment.transport }

  package var names: DeviceNames? {
    guard let enrolment = enrolmentManager?.enrolment else { return nil }
    return DeviceNames(user: machine.contact?.view.user ?? enrolment.user, device: enrolment.device, app: enrolment.app)
  }

  /// Returns the state at this moment, which may not have been enforced yet.
  func currentState() -> DeviceState {
    refreshContact()
    return machine.state(at: scheduler.date)
  }

  /// Throws unless the device is authorised.
  package func requireAuthorized() throws(DeviceError) {
    // Every request comes here, and a device that has stayed authorised has nothing to enforce or to publish.
    if snapshot.state == .authorized, currentState() == .authorized { return }
    enforceState()
    if let error = machine.errorForNewTasks(in: currentState()) { throw error }
  }

  /// Counts a live subscription as contact. After the machine has slept it proves nothing, and is opened again.
  func refreshContact() {
    if subscription?.isLive == true, !machine.refreshContact(at: scheduler.date) { subscription?.restart() }
    judgeLastContact()
  }

  func setReachable(_ isReachable: Bool) {
    guard snapshot.isReachable != isReachable else { return }
    snapshot.isReachable = isReachable
    if isReachable { reconnectCount += 1 }
    delegate.publish(snapshot)
    delegate.deliver(.reachability(isReachable: isReachable))
  }

  /// Keeps the store open while `body` runs, so that an administrator's lock can be saved in it and then holds offline.
  func usingStore(_ body: () async throws -> Void) async rethrows {
    storeUseCount += 1
    defer {
      storeUseCount -= 1
      enforceState()
    }
    try await body()
  }

  /// Puts the state into effect, and only then publishes it.
  func enforceState() {
    refreshContact()
    confirmPasswordExpiry()
    guard let actions = machine.enforce(at: scheduler.date, isStoreInUse: storeUseCount > 0) else { return }
    if actions.locksStore { environment.storage.lock() }
    if let error = actions.taskError { delegate.abortTasks(with: error) }
    publish(actions.state)
    stateChanged.notify()
    scheduleNextCheck()
  }

  private func publish(_ state: DeviceState) {
    let previous = snapshot
    let view = machine.contact?.view
    snapshot.state = state
    snapshot.names = names ?? previous.names
    snapshot.updateURL = view?.updateUrl.flatMap { URL(string: $0) }
    snapshot.signInBy = view?.signInBy.flatMap { Timestamp(text: $0)?.date }
    snapshot.needsSignIn = machine.needsSignIn
    snapshot.needsActivation = machine.needsActivation
    snapshot.violations = machine.compliance.violations
    snapshot.logs = view == nil ? previous.logs : view?.logs
    snapshot.gateways = enrolmentManager?.enrolment.gateways ?? previous.gateways
    snapshot.certificateExpires = view.flatMap { Timestamp(text: $0.certificateExpires)?.date }
    snapshot.passwordRequirement = machine.passwordRequirement
    snapshot.idleLock = view?.idleLock
    if let view, view.state == .active { snapshot.localApps = view.localApps ?? .off }
    if state == .wiped { snapshot.configuration = nil }
    if state == .authorized {
      snapshot.configuration = view.flatMap(DeviceConfiguration.init) ?? previous.configuration
    }
    delegate.publish(snapshot)
    for violation in snapshot.violations where !previous.violations.contains(violation) {
      note("violation", ["rule": .word(violation.rule), "action": .word(violation.action.rawValue)])
    }
    if state != previous.state { delegate.deliver(.state(state)) }
    if let configuration = snapshot.configuration, configuration != previous.configuration {
      delegate.deliver(.configuration(configuration))
    }
  }

  /// Sets the timer for the next lock, renewal or contact. A check that is already planned is never postponed.
  private func scheduleNextCheck() {
    guard let enrolmentManager else { return timer.cancel() }
    let now = scheduler.date
    let renewal = (machine.contact?.view).flatMap(enrolmentManager.renewalDate)
    let deadlines = [nextCheck, renewal, machine.nextDeadline(after: now)].compactMap(\.self).filter { $0 > now }
    nextCheck = deadlines.reduce(now + DeviceStateMachine.contactInterval, min)
    timer.start(after: .seconds(nextCheck.timeIntervalSince(now))) { [weak self] in
      guard let self else { return }
      followStore()
      enforceState()
      if subscription?.isLive == true { scheduler.spawn { await self.saveContactAndRenew() } }
    }
  }
}
