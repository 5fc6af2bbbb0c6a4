import FoundationEssentials
import SallyportDeviceProtocol
import Testing

@testable import SallyportDeviceCore

@Suite struct ActivationTests {
  let device = SimulatedDevice(appVersion: "2.0+1")

  func sentRequests() throws -> [String] {
    try device.gateway.calls(to: .activate).map {
      try JSONDecoder().decode(ActivationRequest.self, from: Data($0.body.utf8)).csr
    }
  }

  @Test func aFullDiskIsNoticedBeforeTheAccessKeyIsSent() throws {
    device.storage.failsToWrite = true
    #expect(throws: MemoryStorage.Failure.diskError) { try device.activate() }
    #expect(try sentRequests().isEmpty)
  }

  @Test func afterALostAnswerItAsksAgainForTheSameKey() throws {
    device.gateway.outage = .reset
    #expect(throws: SimulatedError.reset) { try device.activate() }
    device.gateway.outage = nil
    try device.activate()
    #expect(try sentRequests() == ["csr1", "csr1"])
    #expect(device.storage.storedEnrolment?.key == "key1" && device.storage.storedActivation == nil)
  }

  @Test func afterAnAnswerThatCannotBeSavedItAsksAgainForTheSameKey() throws {
    device.gateway.responses.close()
    let first = device.startActivation()
    device.storage.failsToWrite = true
    device.gateway.responses.open()
    #expect(throws: MemoryStorage.Failure.diskError) { try first.value() }
    device.storage.failsToWrite = false
    try device.activate()
    #expect(try sentRequests() == ["csr1", "csr1"])
    #expect(device.storage.storedEnrolment?.key == "key1")
  }

  @Test func aKeyThatAFinishedActivationHasLeftBehindIsNotUsedAgain() throws {
    try device.activate()
    device.storage.storedActivation = PendingActivation(key: "key1", csr: "csr1", replacedDevice: nil)
    try device.activate(replacing: true)
    #expect(try sentRequests() == ["csr1", "csr2"])
  }

  @Test func itSendsItsRequestAndStoresTheCertificateWithItsKey() throws {
    try device.activate()
    let body = Data(try #require(device.gateway.calls(to: .activate).first).body.utf8)
    var expected = ActivationRequest(
      user: "Erin", accessKey: "access-key", app: "mail", appVersion: "2.0+1", libraryVersion: "0.1.0", csr: "csr1",
      name: "laptop", os: "Debian")
    expected.isPasswordChecked = false
    #expect(try JSONDecoder().decode(ActivationRequest.self, from: body) == expected)
    #expect(device.storage.storedEnrolment?.key == "key1")
    #expect(device.storage.storedEnrolment?.certificate == "1800004000")
  }

  @Test func anActivatedDeviceReportsItsVersionsAndTakesTheGatewaysSpellingOfItsUser() throws {
    try device.activate()
    try device.clock.run { try await device.runtime.start() }
    #expect(device.gateway.calls(to: .configuration).map(\.body) == ["libraryVersion=0.1.0&appVersion=2.0%2B1"])
    #expect(device.state == .authorized)
    #expect(device.app.snapshot.names == DeviceNames(user: "erin", device: "d1", app: "mail"))
  }

  @Test func aRefusalLeavesTheStoreWithoutAnEnrolment() throws {
    device.gateway.outage = .forbidden
    #expect(throws: SimulatedError.forbidden) { try device.activate() }
    #expect(throws: DeviceError.notActivated(directory: "/store")) { try device.unlock() }
    #expect(!device.storage.isUnlocked)
  }

  @Test func aStoreThatIsActivatedSpendsNoAccessKey() throws {
    try device.activate()
    #expect(throws: DeviceError.alreadyActivated(directory: "/store")) { try device.activate() }
    #expect(device.gateway.calls(to: .activate).count == 1)
  }

  @Test func replacingForgetsTheOldDevicesViewAndItsProcessWritesNoMore() throws {
    let device = try SimulatedDevice.connected { $0.state = .blocked }
    try device.activate(replacing: true)
    device.clock.advance(by: 60)
    #expect(device.storage.storedEnrolment?.device == "d2")
    #expect(device.storage.storedContact == nil)
  }

  @Test func theStoredViewHasOnlyTheMembersThatADeviceUses() throws {
    let view = try #require(try SimulatedDevice.connected().storage.storedContact?.view)
    #expect([view.device, view.renewBy, view.app?.id] == [nil, nil, nil])
  }
}
