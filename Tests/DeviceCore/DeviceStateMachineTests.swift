import FoundationEssentials
import SallyportDeviceProtocol
import Testing

@testable import SallyportDeviceCore

@Suite struct DeviceStateMachineTests {
  let start = Date(timeIntervalSince1970: 1_800_000_000)

  func view(_ state: ReportedDeviceState = .active, idleLock: Int? = nil, offlineLock: Int? = nil) -> DeviceView {
    var view = DeviceView.active
    view.state = state
    view.idleLock = idleLock
    view.offlineLock = offlineLock
    return view
  }

  func machine(under view: DeviceView) -> DeviceStateMachine {
    var machine = DeviceStateMachine()
    machine.restore(GatewayContact(view: view, date: start), of: "one")
    machine.storeUnlocked(at: start)
    return machine
  }

  @Test(arguments: [
    (ReportedDeviceState.active, DeviceState.authorized), (.expired, .authorized), (.blocked, .blocked),
    (.userDisabled, .blocked), (.notEntitled, .notEntitled), (.locked, .locked), (.wiped, .wiped),
    (ReportedDeviceState(rawValue: "quarantined"), .blocked),
  ])
  func eachReportedStateHasItsState(reported: ReportedDeviceState, state: DeviceState) {
    #expect(machine(under: view(reported)).state(at: start) == state)
  }

  @Test func theStrongestReasonDecides() {
    func states(_ state: ReportedDeviceState) -> [DeviceState] {
      let machine = machine(under: view(state, idleLock: 10, offlineLock: 20))
      return [0, 10, 20].map { machine.state(at: start + $0) }
    }
    #expect(states(.blocked) == [.blocked, .idleLocked, .offlineLocked])
    #expect(states(.locked) == [.locked, .locked, .locked])
    #expect(states(.wiped) == [.wiped, .wiped, .wiped])
  }

  @Test func settingTheClockBackDoesNotPostponeTheOfflineLock() {
    let machine = machine(under: view(offlineLock: 600))
    let states = [-86401, -86399, 599, 600].map { machine.state(at: start + $0) }
    #expect(states == [.offlineLocked, .authorized, .authorized, .offlineLocked])
  }

  @Test func settingTheClockBackDoesNotPostponeTheIdleLock() {
    var machine = machine(under: view(idleLock: 600))
    _ = machine.enforce(at: start - 7200, isStoreInUse: false)
    #expect([599, 600].map { machine.state(at: start - 7200 + $0) } == [.authorized, .idleLocked])
  }

  @Test func aConnectionFromBeforeTheMachineSleptIsNoContact() {
    var machine = machine(under: view(offlineLock: 600))
    #expect([60, 120, 3600].map { machine.refreshContact(at: start + $0) } == [true, true, false])
    #expect([719, 720].map { machine.state(at: start + $0) } == [.authorized, .offlineLocked])
  }

  @Test func theNewerOfTheReceivedAndTheStoredViewCounts() {
    var machine = machine(under: view(.locked))
    machine.restore(GatewayContact(view: view(), date: start - 1), of: "one")
    #expect(machine.state(at: start) == .locked)
    machine.restore(GatewayContact(view: view(.blocked), date: start + 1), of: "one")
    #expect(machine.state(at: start) == .blocked)
    machine.restore(nil, of: "another")
    #expect(machine.state(at: start) == .authorized)
  }

  @Test func aRejectionOutlastsAnExpiredViewButNoOther() {
    var machine = machine(under: view())
    machine.certificateRejected()
    machine.received(view(.expired), at: start)
    #expect(machine.state(at: start) == .expired)
    machine.received(view(), at: start)
    #expect(machine.state(at: start) == .authorized)
  }

  @Test func aLockWaitsUntilTheStoreIsFreeButABlockDoesNot() {
    var locked = machine(under: view(.locked))
    #expect(locked.enforce(at: start, isStoreInUse: true) == nil)
    #expect(
      locked.enforce(at: start, isStoreInUse: false) == .init(state: .locked, locksStore: true, taskError: .locked))
    var blocked = machine(under: view(.blocked))
    #expect(
      blocked.enforce(at: start, isStoreInUse: true) == .init(state: .blocked, locksStore: false, taskError: .blocked))
  }
}
