import FoundationEssentials
import SallyportDeviceProtocol
import Testing

@testable import SallyportDeviceCore

@Suite struct PasswordTests {
  @Test func lockingEndsTasksClosesTheStoreAndDisconnects() throws {
    let device = try SimulatedDevice.connected()
    device.lock()
    #expect(device.app.events == [.reachability(isReachable: false), .state(.passwordRequired)])
    #expect(device.app.aborts == [.passwordRequired])
    #expect(!device.storage.isUnlocked && device.gateway.enrolment == nil && device.gateway.openStreams().isEmpty)
    device.clock.advance(by: 10000)
    #expect(device.gateway.calls(to: .configuration).count == 1)
  }

  @Test func onlyThePasswordOpensIt() throws {
    let device = try SimulatedDevice.connected()
    device.restart()
    #expect(throws: MemoryStorage.Failure.wrongPassword) { try device.unlock(password: "wrong") }
    #expect(throws: DeviceError.passwordRequired) { try device.authorize() }
    try device.unlock()
    try device.authorize()
    #expect(device.app.states == [.authorized])
  }

  @Test func unlockingDoesNotWaitForTheGatewayButTheFirstTaskDoes() throws {
    let device = try SimulatedDevice.connected()
    device.restart()
    device.gateway.sendsFirstView = false
    try device.unlock()
    let task = device.clock.start { try await device.runtime.authorize() }
    #expect(device.state == .authorized && task.isWaiting)
    device.gateway.update { $0.state = .blocked }
    #expect(throws: DeviceError.blocked) { try task.value() }
  }

  @Test func aLockThatOvertakesAnUnlockWins() throws {
    let device = try SimulatedDevice.connected()
    device.restart()
    device.clock.blockingWork.close()
    let unlock = device.startUnlock()
    device.lock()
    device.clock.blockingWork.open()
    #expect(throws: DeviceError.passwordRequired) { try unlock.value() }
    #expect(!device.storage.isUnlocked && device.gateway.openStreams().isEmpty)
  }

  @Test func twoUnlocksAtOnceMakeOneSubscription() throws {
    let device = try SimulatedDevice.connected()
    device.restart()
    device.clock.blockingWork.close()
    let unlocks = [device.startUnlock(), device.startUnlock()]
    device.clock.blockingWork.open()
    for unlock in unlocks { try unlock.value() }
    #expect(device.gateway.openStreams().count == 1)
    #expect(device.app.states == [.authorized])
  }

  @Test func releasingADeviceDisconnectsIt() throws {
    let device = try SimulatedDevice.connected()
    device.runtime = nil
    device.clock.advance(by: 100)
    #expect(device.gateway.isClosed && device.gateway.openStreams().isEmpty)
  }
}

@Suite struct IdleLockTests {
  let device: SimulatedDevice

  init() throws {
    device = try SimulatedDevice.connected { $0.idleLock = 100 }
  }

  @Test func itLocksTheStoreOnTimeAndLetsTransfersFinish() throws {
    device.clock.advance(by: 99)
    #expect(device.state == .authorized)
    device.clock.advance(by: 1)
    #expect(device.state == .idleLocked && !device.storage.isUnlocked && device.app.aborts.isEmpty)
    #expect(throws: DeviceError.idleLocked) { try device.authorize() }
  }

  @Test func activityAndTasksPostponeIt() throws {
    device.clock.advance(by: 90)
    device.runtime.noteActivity()
    device.clock.advance(by: 90)
    try device.authorize()
    device.clock.advance(by: 99)
    #expect(device.app.states.isEmpty)
    device.clock.advance(by: 1)
    #expect(device.app.states == [.idleLocked])
  }

  @Test func activityAfterTheDeadlineIsTooLateEvenBeforeTheTimerFires() throws {
    device.clock.jumpClock(by: 100)
    device.runtime.noteActivity()
    #expect(throws: DeviceError.idleLocked) { try device.authorize() }
  }

  @Test func onlyThePasswordLiftsIt() throws {
    device.clock.advance(by: 100)
    device.gateway.update { $0.idleLock = nil }
    #expect(device.state == .idleLocked)
    try device.unlock()
    #expect(device.state == .authorized && device.storage.isUnlocked)
  }

  @Test func itProtectsNoTransferFromABlock() throws {
    device.clock.advance(by: 100)
    device.gateway.update { $0.state = .blocked }
    #expect(device.state == .idleLocked && device.app.aborts.first == .blocked)
    try device.unlock()
    #expect(device.state == .blocked)
  }
}

@Suite struct OfflineLockTests {
  let device: SimulatedDevice

  init() throws {
    device = try SimulatedDevice.connected { $0.offlineLock = 600 }
  }

  @Test func anOpenStreamCountsAsContactAndIsSavedEveryMinute() {
    device.clock.advance(by: 1230)
    #expect(device.app.events.isEmpty)
    #expect(device.storage.storedContact?.date == device.clock.date - 30)
  }

  @Test func itCountsFromTheLossOfTheConnection() {
    device.clock.advance(by: 30)
    device.gateway.goDown()
    device.clock.advance(by: 599)
    #expect(device.state == .authorized)
    device.clock.advance(by: 1)
    #expect(device.state == .offlineLocked && !device.storage.isUnlocked && device.app.aborts.first == .offlineTooLong)
  }

  @Test func itHoldsInANewProcessUntilTheGatewayAnswers() throws {
    device.gateway.goDown()
    device.restart()
    device.clock.advance(by: 600)
    #expect(throws: DeviceError.offlineTooLong) { try device.unlock() }
    #expect(!device.storage.isUnlocked)
    device.gateway.outage = nil
    try device.unlock()
    #expect(device.state == .authorized && device.storage.isUnlocked)
  }

  @Test func theGatewaysReturnStillNeedsThePassword() {
    device.gateway.goDown()
    device.clock.advance(by: 600)
    device.gateway.outage = nil
    device.clock.advance(by: 30)
    #expect(device.app.states == [.offlineLocked, .passwordRequired])
  }

  @Test func aStreamFromBeforeTheMachineSleptIsNotTrusted() {
    device.gateway.outage = .unreachable
    device.clock.jumpClock(by: 3600)
    #expect(throws: DeviceError.offlineTooLong) { try device.authorize() }
    #expect(device.gateway.openStreams().isEmpty)
  }
}
