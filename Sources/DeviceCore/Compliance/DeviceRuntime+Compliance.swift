import FoundationEssentials
import SallyportDeviceProtocol
import SallyportPolicy
import SallyportWire

/// What a runtime keeps in order to watch its machine and to report on it.
struct ComplianceWatch {
  /// What a request for the device's view has said, and the rules that the device knew then.
  struct Report {
    let claims: DeviceClaims
    let policy: CompliancePolicy?
    let time: Instant
  }

  /// The timer for the next look at the machine. It runs only while there are rules.
  fileprivate var timer: (any DeviceTimer)?
  fileprivate var lastReport: Report?
  /// Whether the timer's last look is still waiting for the gateway.
  fileprivate var isBusy = false
  /// Whether any view has had a rule that wipes after an absence. A closed store keeps that rule even once it is lifted.
  fileprivate var hasSeenWipeForAbsence = false
}

// How a device follows `registry.compliance`. It makes its claims with each request for its view, so it reports a change
// by restarting its subscription. It also applies the rules itself, which is what holds while it is offline.

extension DeviceRuntime {
  /// How often the machine is looked at under a rule on debuggers, and under other rules.
  private static let debuggerInterval: Duration = .seconds(2)
  private static let ordinaryInterval: Duration = .seconds(60)
  /// How soon the same claims are reported again if the gateway has others on record. A debugged process that has ended
  /// can't take its claim back, so another must do that quickly.
  private static let debuggerRepeatDelay: Interval = .seconds(4)
  private static let ordinaryRepeatDelay: Interval = .seconds(60)

  private var complianceView: ComplianceView? { machine.contact?.view.compliance }

  /// Returns the claims for a request for the device's view, and notes that they have been made.
  func claimsToReport() -> DeviceClaims? {
    guard let claims = environment.inspector?.claims() else { return nil }
    complianceWatch.lastReport = ComplianceWatch.Report(
      claims: claims, policy: complianceView?.policy, time: scheduler.now)
    return claims
  }

  /// Judges the time since the last contact. Every task comes here, so it looks at nothing but the clock.
  func judgeLastContact() {
    guard let policy = complianceView?.policy, policy.lastContact != nil, let date = machine.contact?.date else {
      return
    }
    machine.compliance.judge(absenceOf: scheduler.date.timeIntervalSince(date), under: policy)
  }

  /// Looks at the machine, judges it by the last view, and reports what the gateway doesn't know. The caller must then
  /// enforce the state.
  func judgeMachine() {
    environment.inspector?.sharesDebugger = subscription != nil && complianceView?.policy.debugger != nil
    guard subscription != nil else { return }
    guard let view = complianceView else {
      machine.compliance = ComplianceState()
      return
    }
    if view.policy.lastContact?.consequence.action == .wipe { complianceWatch.hasSeenWipeForAbsence = true }
    let claims = environment.inspector?.claims()
    machine.compliance.judge(claims, under: view)
    if let claims, isReportDue(of: claims, under: view) { subscription?.restart() }
    scheduleNextLook(after: view.policy.debugger == nil ? Self.ordinaryInterval : Self.debuggerInterval)
  }

  /// Puts the machine's present state into effect, as is done periodically while there are rules.
  package func followMachine() async {
    judgeMachine()
    guard subscription != nil, complianceView != nil else { return }
    enforceState()
    guard machine.compliance.demandsWipe(under: .debugger), !complianceWatch.isBusy else { return }
    complianceWatch.isBusy = true
    defer { complianceWatch.isBusy = false }
    try? await consultGateway(orWipeUnder: [.debugger])
  }

  /// Ends an unlock of a device that breaks a rule. The gateway may lift a block, or the device may have to wipe itself.
  func settleComplianceAtUnlock() async throws {
    guard machine.compliance.isBlocking else { return }
    try await consultGateway(orWipeUnder: [.debugger, .lastContact])
  }

  /// Waits for an attempt to reach the gateway, which then decides. If nothing answers, and one of `rules` demands a wipe,
  /// the device erases itself.
  ///
  /// Whatever takes the connection has answered. So neither its outage behind a load balancer wipes a device,
  /// nor a clock so far ahead that the gateway's certificate seems to have expired.
  private func consultGateway(orWipeUnder rules: [CompliancePolicy.Name]) async throws {
    let error = try await subscription?.waitUntilLive(orFailureSince: scheduler.now)
    guard let failure = error as? any DeviceCallError, failure.isGatewayDown, !failure.hasReachedPeer,
      subscription != nil, currentState() != .wiped,
      rules.contains(where: {
        machine.compliance.demandsWipe(under: $0) && ($0 != .lastContact || !hasRecentContactMark)
      })
    else { return }
    try await scheduler.runBlocking { [storage = environment.storage] in try storage.wipe() }
    storeWasErased()
  }

  /// Records a contact that the closed store can't, so that a long idle lock isn't later taken for an absence that wipes.
  func markContactIfClosed() async {
    guard machine.needsPassword, complianceWatch.hasSeenWipeForAbsence else { return }
    try? await scheduler.runBlocking { [storage = environment.storage, date = scheduler.date] in
      try storage.markContact(at: date)
    }
  }

  private var hasRecentContactMark: Bool {
    guard let mark = environment.storage.contactMark, let policy = complianceView?.policy else { return false }
    return policy.violation(afterAbsenceOf: abs(scheduler.date.timeIntervalSince(mark))) == nil
  }

  private func isReportDue(of present: DeviceClaims, under view: ComplianceView) -> Bool {
    // Without an earlier report, the first is on its way.
    guard let last = complianceWatch.lastReport, machine.contact?.view.state != .wiped else { return false }
    let claims = view.policy.recorded(present)
    // The gateway wipes only on claims that are made under the rule.
    guard claims != view.claims || view.violations.wiping != nil else { return false }
    guard last.claims == present, last.policy == view.policy else { return true }
    let delay = claims.debugger == view.claims?.debugger ? Self.ordinaryRepeatDelay : Self.debuggerRepeatDelay
    return snapshot.isReachable && scheduler.now - last.time >= delay
  }

  private func scheduleNextLook(after delay: Duration) {
    let timer = complianceWatch.timer ?? scheduler.makeTimer()
    complianceWatch.timer = timer
    timer.start(after: delay) { [weak self] in
      guard let self else { return }
      scheduler.spawn { await self.followMachine() }
    }
  }
}
