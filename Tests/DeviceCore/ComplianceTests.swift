import FoundationEssentials
import SallyportDeviceProtocol
import SallyportPolicy
import Testing

@testable import SallyportDeviceCore

private final class ScriptedMachine: MachineInspector {
  var sharesDebugger = false
  var state = DeviceClaims(osId: "debian", osVersion: "12")
  private(set) var lookCount = 0

  func claims() -> DeviceClaims {
    lookCount += 1
    return state
  }
}

@Suite struct ComplianceTests {
  static let week = 7.0 * 86400

  let device = SimulatedDevice()
  private let machine = ScriptedMachine()

  private var reports: [String] { device.gateway.calls(to: .configuration).map(\.body) }

  /// Starts a process of the device, which is locked.
  private func launch() {
    device.lock()
    var environment = device.environment
    environment.inspector = machine
    device.runtime = DeviceRuntime(in: environment, delegate: device.app)
  }

  private func connect(under rules: (inout CompliancePolicy) -> Void) throws {
    try device.activate()
    launch()
    var policy = CompliancePolicy()
    rules(&policy)
    if !policy.rules.isEmpty {
      device.gateway.view.compliance = ComplianceView(policy: policy, claims: machine.state, violations: [])
    }
    try device.unlock()
    try device.authorize()
  }

  /// Has the gateway take claims, as it does when any process of the device reports.
  private func record(_ claims: DeviceClaims) {
    device.gateway.update { view in
      guard let policy = view.compliance?.policy else { return }
      view.compliance = ComplianceView(policy: policy, claims: claims, violations: policy.violations(of: claims))
      view.state = policy.violations(of: claims).enforced.isEmpty ? .active : .blocked
    }
  }

  private func connect(withContactRule action: RuleAction) throws {
    try connect { $0.lastContact = .init(within: Int(Self.week), consequence: .init(action: action)) }
  }

  // MARK: The machine

  @Test func withoutRulesTheMachineIsLookedAtOncePerConnection() throws {
    try connect { _ in }
    device.clock.advance(by: 600)
    #expect(machine.lookCount == 1 && reports == ["libraryVersion=0.1.0&osId=debian&debugger=false&osVersion=12"])
  }

  @Test func aTaskDoesNotLookAtTheMachine() throws {
    try connect { $0.debugger = .init(action: .block) }
    let before = machine.lookCount
    try device.authorize()
    #expect(machine.lookCount == before)
  }

  @Test func aDebuggerThatIsAttachedLaterBlocksAndIsReported() throws {
    try connect { $0.debugger = .init(action: .block, reason: "No.") }
    machine.state.debugger = true
    device.clock.advance(by: 2)
    let error = DeviceError.noncompliant([RuleViolation(rule: "debugger", action: .block, reason: "No.")])
    #expect(device.state == .blocked && device.app.aborts.last == error)
    #expect(reports.map { $0.contains("debugger=true") } == [false, true])

    record(machine.state)
    machine.state.debugger = false
    device.clock.advance(by: 2)
    #expect(reports.count == 3 && device.state == .blocked)
    record(machine.state)
    #expect(device.state == .authorized && device.app.snapshot.violations == [])
  }

  @Test func theClaimOfAProcessThatHasEndedIsTakenBackAtABoundedRate() throws {
    try connect { $0.debugger = .init(action: .block) }
    record(DeviceClaims(osId: "debian", osVersion: "12", debugger: true))
    let before = reports.count
    device.clock.advance(by: 60)
    #expect((10...15).contains(reports.count - before))
  }

  @Test func aLockedProcessStopsSharingItsDebugger() throws {
    try connect { $0.debugger = .init(action: .block) }
    #expect(machine.sharesDebugger)
    device.lock()
    device.clock.advance(by: 2)
    #expect(!machine.sharesDebugger)
  }

  @Test func aNewRuleThatWipesIsAnsweredWithFreshClaimsOnce() throws {
    try connect { _ in }
    var policy = CompliancePolicy()
    policy.osVersion = .init(minimum: ["debian": "13"], allowsUnlisted: true, consequence: .init(action: .wipe))
    device.gateway.view.compliance = ComplianceView(policy: policy, claims: nil, violations: [])
    record(machine.state)
    #expect(reports.count == 2 && device.state == .blocked && !device.storage.isWiped)

    device.gateway.update { $0.state = .wiped }
    #expect(device.app.aborts.last == policy.violations(of: machine.state).first.map(DeviceError.wipedByRule))
  }

  @Test(arguments: [RuleAction.report, .block, .wipe])
  func anOfflineDeviceAppliesTheRuleOnDebuggers(action: RuleAction) throws {
    try connect { $0.debugger = .init(action: action) }
    device.gateway.goDown()
    machine.state.debugger = true
    device.clock.advance(by: 2)
    #expect(device.state == [.report: .authorized, .block: .blocked, .wipe: .wiped][action])
    #expect(device.storage.isWiped == (action == .wipe) && device.app.snapshot.violations.map(\.action) == [action])
  }

  @Test func aRuleThatHasBeenRemovedWipesNothing() throws {
    try connect { $0.debugger = .init(action: .wipe) }
    launch()
    device.gateway.view.compliance = nil
    machine.state.debugger = true
    try device.unlock()
    #expect(device.state == .authorized)
  }

  // MARK: The last contact

  @Test func aDeviceThatStaysConnectedIsInContact() throws {
    try connect(withContactRule: .wipe)
    device.clock.advance(by: Self.week + 3600)
    launch()
    device.gateway.goDown()
    try device.unlock()
    #expect(device.state == .authorized)
  }

  @Test(arguments: [RuleAction.block, .wipe])
  func aRunningDeviceIsOnlyBlockedAndContactLiftsThat(action: RuleAction) throws {
    try connect(withContactRule: action)
    device.gateway.goDown()
    device.clock.jumpClock(by: Self.week)
    let reason = "The device has not reached its gateway for 7 days."
    #expect(throws: DeviceError.noncompliant([RuleViolation(rule: "last_contact", action: action, reason: reason)])) {
      try device.authorize()
    }
    device.clock.advance(by: 600)
    device.gateway.outage = nil
    try device.authorize()
    #expect(device.app.snapshot.violations == [])
  }

  @Test func anOverdueDeviceThatReachesNothingWipesItselfAtItsUnlock() throws {
    try connect(withContactRule: .wipe)
    launch()
    device.gateway.goDown()
    device.clock.jumpClock(by: Self.week)
    #expect(throws: DeviceError.self) { try device.unlock() }
    #expect(device.storage.isWiped && device.state == .wiped)
    #expect(device.app.snapshot.violations.map(\.rule) == ["last_contact"])
  }

  @Test(arguments: [nil, SimulatedError(), SimulatedError(gatewayStatus: 503, isGatewayDown: true)])
  func anyAnswerKeepsAnOverdueDeviceFromWipingItself(failure: SimulatedError?) throws {
    try connect(withContactRule: .wipe)
    launch()
    device.gateway.outage = failure
    device.clock.jumpClock(by: 100 * Self.week)
    try device.unlock()
    #expect(!device.storage.isWiped && device.state == (failure == nil ? .authorized : .blocked))
  }

  @Test func aClockThatIsSetBackBlocksAndDoesNotWipe() throws {
    try connect(withContactRule: .wipe)
    launch()
    device.gateway.goDown()
    device.clock.jumpClock(by: -2 * Self.week)
    try device.unlock()
    #expect(device.state == .blocked && !device.storage.isWiped)
  }
}
