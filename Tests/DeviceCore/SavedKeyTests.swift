import SallyportDeviceProtocol
import Testing

@testable import SallyportDeviceCore

@Suite struct SavedKeyTests {
  @Test func anIdleLockRevokesTheKeyAndLocksADeviceThatItOpened() throws {
    let device = try SimulatedDevice.connected()
    device.restart()
    try device.unlock(password: MemoryStorage.savedKey)
    try device.authorize()
    #expect(device.storage.hasSavedKey)

    device.gateway.update { $0.idleLock = 600 }

    #expect(device.state == .passwordRequired && device.app.snapshot.passwordRequirement == .idleLock)
    #expect(!device.storage.hasSavedKey && !device.storage.isUnlocked)
    #expect(device.app.aborts.last == .passwordRequired)
    device.gateway.update { $0.state = .wiped }
    #expect(device.storage.isWiped)
  }

  @Test func aDeviceThatThePasswordOpenedLosesOnlyTheKey() throws {
    let device = try SimulatedDevice.connected()
    device.gateway.update { $0.idleLock = 600 }
    #expect(device.state == .authorized && !device.storage.hasSavedKey)
  }

  @Test func aKeyThatWasPutBackIsRefusedWithoutTheGateway() throws {
    let device = try SimulatedDevice.connected { $0.idleLock = 600 }
    device.restart()
    device.storage.hasSavedKey = true
    device.gateway.sendsFirstView = false

    _ = device.startUnlock(password: MemoryStorage.savedKey)

    #expect(device.state == .passwordRequired && !device.storage.isUnlocked && !device.storage.hasSavedKey)
  }
}
