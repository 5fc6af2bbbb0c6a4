import FoundationEssentials
import SallyportDeviceProtocol
import SallyportPolicy
import Testing

@testable import SallyportDeviceCore

@Suite struct BlockTests {
  let device: SimulatedDevice

  init() throws {
    device = try SimulatedDevice.connected()
  }

  @Test(arguments: [
    (ReportedDeviceState.blocked, DeviceState.blocked, DeviceError.blocked), (.userDisabled, .blocked, .userDisabled),
    (.notEntitled, .notEntitled, .notEntitled(updateURL: nil)),
  ])
  func aRefusalEndsTasksButKeepsTheStoreOpen(reported: ReportedDeviceState, state: DeviceState, error: DeviceError)
    throws
  {
    device.gateway.update { $0.state = reported }
    #expect(device.app.aborts.first == error && device.storage.isUnlocked)
    #expect(throws: error) { try device.authorize() }
    device.gateway.update { $0.state = .active }
    try device.authorize()
    #expect(device.app.states == [state, .authorized])
  }

  @Test func anOutdatedAppLearnsWhereToUpdate() {
    device.gateway.update {
      $0.state = .notEntitled
      $0.updateUrl = "https://apps.test/"
    }
    #expect(device.app.snapshot.updateURL == URL(string: "https://apps.test/"))
    #expect(throws: DeviceError.notEntitled(updateURL: "https://apps.test/")) { try device.authorize() }
  }

  @Test func aBlockHoldsOfflineAndATaskAsksWhetherItWasLifted() throws {
    device.gateway.update { $0.state = .blocked }
    device.gateway.goDown()
    device.restart()
    try device.unlock()
    #expect(throws: DeviceError.blocked) { try device.authorize() }
    device.gateway.outage = nil
    device.gateway.view.state = .active
    try device.authorize()
  }

  @Test func aTaskThatWasCutOffWaitsForTheReason() throws {
    device.gateway.view.state = .blocked
    let cause = device.clock.start { await device.runtime.rootCause(of: SimulatedError.reset) }
    #expect(cause.isWaiting)
    device.gateway.update { _ in }
    #expect(try cause.value() as? DeviceError == .blocked)
  }

  @Test func anOrdinaryResetStaysAReset() throws {
    let cause = try device.clock.run { await device.runtime.rootCause(of: SimulatedError.reset) }
    #expect(cause as? SimulatedError == .reset)
  }

  @Test func theWaitForAReasonEndsAfterThreeSeconds() throws {
    device.gateway.responses.close()
    let cause = device.clock.start { await device.runtime.rootCause(of: SimulatedError.reset) }
    device.clock.advance(by: 2.5)
    #expect(cause.isWaiting)
    device.clock.advance(by: 0.5)
    #expect(try cause.value() as? SimulatedError == .reset)
  }
}

@Suite struct AdminLockTests {
  let device: SimulatedDevice

  init() throws {
    device = try SimulatedDevice.connected { $0.idleLock = 100 }
  }

  @Test func itIsSavedBeforeTheStoreClosesAndSoHoldsOffline() {
    device.gateway.update { $0.state = .locked }
    #expect(device.state == .locked && !device.storage.isUnlocked && device.app.aborts.first == .locked)
    device.gateway.goDown()
    device.restart()
    #expect(throws: DeviceError.locked) { try device.unlock() }
    #expect(!device.storage.isUnlocked)
  }

  @Test func whileItIsBeingSavedNoTaskStartsAndNoTimerClosesTheStore() {
    device.clock.blockingWork.close()
    device.gateway.update { $0.state = .locked }
    let task = device.clock.start { try await device.runtime.authorize() }
    device.clock.advance(by: 60)
    #expect(task.isWaiting && device.storage.isUnlocked)
    device.clock.blockingWork.open()
    #expect(throws: DeviceError.locked) { try task.value() }
    #expect(device.storage.storedContact?.view.state == .locked && !device.storage.isUnlocked)
  }

  @Test func itNeedsTheRightUnlockKey() throws {
    device.gateway.update { $0.state = .locked }
    #expect(throws: DeviceError.locked) { try device.unlock() }
    #expect(throws: SimulatedError.forbidden) { try device.unlock(key: "wrong") }
    #expect(!device.storage.isUnlocked)
    try device.unlock(key: MemoryGateway.unlockKey)
    #expect(device.state == .authorized && device.storage.storedContact?.view.state == .active)
  }

  @Test func thePasswordIsEnoughOnceAnotherProcessHasLiftedIt() throws {
    device.gateway.update { $0.state = .locked }
    device.gateway.view.state = .active
    try device.unlock()
    #expect(device.state == .authorized)
  }

  @Test func oneThatArrivesDuringAnIdleLockIsSavedAtTheNextUnlock() {
    device.clock.advance(by: 101)
    device.gateway.update { $0.state = .locked }
    #expect(device.storage.storedContact?.view.state == .active)
    device.gateway.goDown()
    #expect(throws: DeviceError.locked) { try device.unlock() }
    #expect(device.storage.storedContact?.view.state == .locked)
  }

  @Test func oneThatOvertakesAnUnlockLeavesTheStoreClosed() {
    device.clock.advance(by: 101)
    device.clock.blockingWork.close()
    let unlock = device.startUnlock()
    device.gateway.update { $0.state = .locked }
    device.clock.blockingWork.open()
    #expect(throws: DeviceError.locked) { try unlock.value() }
    #expect(device.app.states == [.idleLocked, .locked] && !device.storage.isUnlocked)
  }

  @Test func theUserLockingDuringTheUnlockCallWins() {
    device.gateway.update { $0.state = .locked }
    device.gateway.responses.close()
    let unlock = device.startUnlock(key: MemoryGateway.unlockKey)
    device.lock()
    device.gateway.responses.open()
    #expect(throws: DeviceError.locked) { try unlock.value() }
    #expect(!device.storage.isUnlocked && device.gateway.openStreams().isEmpty)
  }
}

@Suite struct WipeTests {
  let device: SimulatedDevice

  init() throws {
    device = try SimulatedDevice.connected { $0.idleLock = 100 }
  }

  @Test func theAppLearnsOfItOnlyOnceTheStoreIsErasedAndThatIsConfirmed() {
    device.gateway.responses.close()
    device.gateway.update { $0.state = .wiped }
    #expect(device.storage.isWiped && device.app.events.isEmpty && device.app.aborts.isEmpty)
    device.gateway.responses.open()
    #expect(device.app.states == [.wiped] && device.app.aborts.first == .wiped)
    #expect(device.app.snapshot.configuration == nil && device.gateway.calls(to: .confirmWipe).count == 1)
    #expect(throws: DeviceError.wiped) { try device.unlock() }
  }

  @Test func withoutAGatewayItEndsTasksAtOnceAndGivesUpConfirmingAfterFourAttempts() {
    device.gateway.outage = .unreachable
    device.gateway.update { $0.state = .wiped }
    #expect(device.storage.isWiped && device.app.aborts == [.wiped])
    device.clock.advance(by: 100)
    #expect(device.gateway.calls(to: .confirmWipe).map(\.time) == [0, 0.25, 0.75, 1.75])
    #expect(device.app.states == [.wiped])
  }

  @Test func aStoreThatCannotBeErasedIsTriedAgainAndNotConfirmed() {
    device.storage.failsToWrite = true
    device.gateway.update { $0.state = .wiped }
    #expect(device.app.aborts == [.wiped] && device.gateway.calls(to: .confirmWipe).isEmpty)
    #expect(throws: DeviceError.wiped) { try device.authorize() }
    device.storage.failsToWrite = false
    device.clock.advance(by: 30)
    #expect(device.storage.isWiped && device.state == .wiped)
  }

  @Test func itReachesADeviceThatIsIdleLocked() {
    device.clock.advance(by: 100)
    device.gateway.update { $0.state = .wiped }
    #expect(device.storage.isWiped && device.app.states == [.idleLocked, .wiped])
  }

  @Test func oneOrderedWhileTheDeviceWasOffIsCarriedOutAfterTheUnlock() throws {
    device.restart()
    device.gateway.view.state = .wiped
    try device.unlock()
    #expect(device.storage.isWiped && device.state == .wiped)
  }

  @Test func oneByAnotherProcessIsNoticedButNotConfirmedAgain() throws {
    device.restart()
    try device.storage.wipe()
    #expect(throws: DeviceError.wiped) { try device.unlock() }
    #expect(device.app.states == [.wiped] && device.gateway.calls(to: .confirmWipe).isEmpty)
  }
}
