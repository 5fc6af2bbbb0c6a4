import FoundationEssentials
import SallyportDeviceProtocol
import Testing

@testable import SallyportDeviceCore

/// Certificates last 4000 seconds, and are due for renewal after 2000.
@Suite struct RenewalTests {
  let device: SimulatedDevice

  init() throws {
    device = try SimulatedDevice.connected()
  }

  var renewalTimes: [Double] { device.gateway.calls(to: .renew).map(\.time) }

  @Test func itRenewsWhenDueWithANewKeyAndReconnectsWithIt() {
    device.clock.advance(by: 2000)
    #expect(renewalTimes == [2000])
    #expect(device.app.events == [.certificateRenewed(expires: device.clock.date + 4000)])
    #expect(device.storage.storedEnrolment?.key == "key2" && device.gateway.enrolment?.key == "key2")
    #expect(device.gateway.calls(to: .configuration).map(\.time) == [0, 2000])
    device.clock.advance(by: 4000)
    #expect(renewalTimes == [2000, 4000, 6000])
  }

  @Test func aFailureIsSilentAndRepeatedAfterAQuarterOfTheRenewalWindow() {
    device.gateway.failures = [(.renew, .unreachable)]
    device.clock.advance(by: 3100)
    #expect(renewalTimes == [2000, 2500, 3000])
    #expect(device.app.events.isEmpty && device.gateway.enrolment?.key == "key1")
  }

  @Test(arguments: [(2, 1.0), (400, 100), (86400, 600)])
  func attemptsAreBetweenASecondAndTenMinutesApart(window: Int, spacing: Double) {
    device.gateway.failures = [(.renew, .forbidden)]
    device.gateway.update {
      $0.renewAfter = Timestamp(unixTime: SimulatedScheduler.startTime).text
      $0.certificateExpires = Timestamp(unixTime: SimulatedScheduler.startTime + window).text
    }
    for _ in 0..<4 {
      device.clock.advance(by: spacing / 2)
      device.gateway.update { _ in }
    }
    #expect(renewalTimes == [0, spacing, 2 * spacing])
  }

  @Test func anAttemptUnderAClockThatWasAheadDoesNotPostponeTheNext() {
    device.gateway.failures = [(.renew, .unreachable)]
    device.clock.jumpClock(by: 7200)
    device.gateway.update { _ in }
    device.clock.jumpClock(by: -7200)
    device.gateway.failures = []
    device.clock.advance(by: 2100)
    #expect(renewalTimes.first == 0 && renewalTimes.count == 2)
    #expect(device.gateway.enrolment?.key != "key1")
  }

  @Test func aRejectedCertificateWorksAgainOnceTheGatewaysClockIsRight() throws {
    device.gateway.failures = [(.renew, .unauthenticated)]
    device.gateway.update { $0.state = .expired }
    device.clock.advance(by: 100)
    device.gateway.failures = []
    device.gateway.view.state = .active
    device.clock.advance(by: 30)
    #expect(device.app.states == [.expired, .authorized])
  }

  @Test func aBlockedDeviceRenewsOnlyOnceTheBlockIsLifted() {
    device.gateway.update { $0.state = .blocked }
    device.clock.advance(by: 3000)
    device.gateway.update { $0.state = .active }
    #expect(renewalTimes == [3000])
  }

  @Test func aDateThatCannotBeParsedStopsOnlyTheRenewal() {
    device.gateway.update { $0.renewAfter = "soon" }
    device.clock.advance(by: 3000)
    #expect(renewalTimes.isEmpty && device.app.events.isEmpty)
  }

  @Test func withinTheGraceAnExpiredCertificateIsRenewedBeforeTheFirstTask() throws {
    device.restart()
    device.clock.advance(by: 5000)
    device.gateway.view.state = .expired
    device.gateway.responses.close()
    try device.unlock()
    let task = device.clock.start { try await device.runtime.authorize() }
    #expect(task.isWaiting)
    device.gateway.responses.open()
    try task.value()
    #expect(renewalTimes == [5000] && device.app.states == [.authorized])
  }

  @Test func beyondTheGraceItIsExpiredAndStaysSo() throws {
    device.restart()
    device.gateway.view.state = .expired
    device.gateway.failures = [(.renew, .unauthenticated)]
    try device.unlock()
    for _ in 0..<3 {
      #expect(throws: DeviceError.certificateRejected) { try device.authorize() }
      device.clock.advance(by: 60)
    }
    #expect(device.app.states == [.authorized, .expired])
  }

  @Test func aLockDuringARenewalDiscardsTheNewCertificate() {
    device.gateway.responses.close()
    device.clock.advance(by: 2000)
    device.lock()
    device.gateway.responses.open()
    #expect(renewalTimes == [2000])
    #expect(device.gateway.enrolment == nil && device.storage.storedEnrolment?.key == "key1")
    #expect(device.app.events.last == .state(.passwordRequired))
  }

  @Test func aWipeDuringARenewalLeavesNoKey() {
    device.gateway.responses.close()
    device.clock.advance(by: 2000)
    device.gateway.update { $0.state = .wiped }
    device.gateway.responses.open()
    #expect(device.state == .wiped && device.gateway.enrolment == nil && device.storage.storedEnrolment == nil)
  }

  @Test func aBlockDuringARenewalTakesEffectAtOnce() {
    device.gateway.responses.close()
    device.clock.advance(by: 2000)
    device.gateway.update { $0.state = .blocked }
    #expect(device.state == .blocked)
    device.gateway.responses.open()
    #expect(device.app.states == [.blocked] && renewalTimes == [2000])
  }

  @Test func aRenewalDuringAnIdleLockIsSavedAfterTheUnlock() throws {
    device.gateway.update { $0.idleLock = 100 }
    device.clock.advance(by: 2000)
    #expect(device.gateway.enrolment?.key == "key2" && device.storage.storedEnrolment?.key == "key1")
    try device.unlock()
    #expect(device.storage.storedEnrolment?.key == "key2")
  }

  @Test func aRenewalThatCannotBeSavedIsSavedAtTheNextCheck() {
    device.storage.failsToWrite = true
    device.clock.advance(by: 2000)
    #expect(device.storage.storedEnrolment?.key == "key1")
    device.storage.failsToWrite = false
    device.clock.advance(by: 60)
    #expect(device.storage.storedEnrolment?.key == "key2")
  }
}

@Suite struct GatewayTrustTests {
  @Test func aListThatVouchesForTheGatewayReplacesTheOldOneAndTheSystems() throws {
    let device = try SimulatedDevice.connected()
    device.gateway.issuer = "CA2"
    device.gateway.update { $0.gatewayAuthorities = ["CA2", "CA3"] }
    let expected = TrustedAuthorities(pem: "CA2CA3", includesSystem: false)
    #expect(device.gateway.trusted == expected && device.storage.storedEnrolment?.trust == expected)
  }

  @Test func aListThatWouldCutTheDeviceOffIsOnlyAddedAndOnlyOnce() throws {
    let device = try SimulatedDevice.connected()
    for _ in 0..<2 { device.gateway.update { $0.gatewayAuthorities = ["CA2"] } }
    #expect(device.storage.storedEnrolment?.trust == TrustedAuthorities(pem: "CA1\nCA2", includesSystem: true))
  }
}
