import SallyportWire
import Testing

@testable import SallyportPolicy

@Suite struct DeviceTests {
  @Test func versionsSortAsPeopleReadThem() throws {
    let versions = try [
      "0.9", "1.0-beta", "1.0-beta.9", "1.0-beta.10", "1.0-rc1", "1", "1.0.1", "1.9", "v1.10", "2+build7",
    ].map {
      try #require(Version($0))
    }
    for (earlier, later) in zip(versions, versions.dropFirst()) { #expect(earlier < later && !(later < earlier)) }
    #expect(Version("1.0.0") == Version("1"))
  }

  @Test(arguments: ["", "-", ".", "1..2", "1.x", "99999999999999999999"]) func anUnparsableVersionFailsAnyRequirement(
    text: String
  ) {
    var policy = VersionPolicy()
    #expect(policy.admits(text))
    policy.minimum = Version("0")
    #expect(!policy.admits(text))
  }

  @Test func theMostSevereRestrictionDecidesTheStatus() {
    var device = RegisteredDevice(id: "d", user: "erin", groups: [], app: "mail", activated: 0)
    let entitlements = Entitlements(apps: [])
    let erin = Identity(user: "erin")
    #expect(Entitlements().status(of: device, as: erin, isUserDisabled: false) == .active)
    #expect(entitlements.status(of: device, as: erin, isUserDisabled: false) == .notEntitled)
    for (action, status) in [
      (RegisteredDevice.Action.unblock, DeviceStatus.userDisabled), (.lock, .locked), (.block, .blocked),
      (.wipe, .wiped),
    ] {
      device.apply(action)
      #expect(entitlements.status(of: device, as: erin, isUserDisabled: true) == status)
    }
  }

  @Test func attemptsRefillAtTheirRateAndAFloodOfKeysResetsNoLimit() {
    var limiter = AttemptLimiter<Int>()
    let start = Instant(nanoseconds: 1)
    for _ in 0..<3 {
      #expect(limiter.admits(0, perMinute: 3, at: start))
      limiter.count(0, perMinute: 3, at: start)
    }
    for other in 1...70000 { limiter.count(other, perMinute: 3, at: start) }
    #expect(!limiter.admits(0, perMinute: 3, at: start + .seconds(19)))
    #expect(limiter.admits(0, perMinute: 3, at: start + .seconds(20)))
  }
}
