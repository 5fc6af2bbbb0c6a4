import SallyportWire
import Testing

@testable import SallyportControl

struct DeviceRateLimitsTests {
  private let limits = DeviceRateLimits()
  private let clock = ManualClock(unixTime: 1_800_000_000)

  /// Makes 100 attempts at the clock's time, and returns how many were admitted.
  private func admittedCount(_ attempt: () throws -> Void) -> Int {
    ManualClock.$current.withValue(clock) { (0..<100).count { _ in (try? attempt()) != nil } }
  }

  @Test func aDeviceGetsTwentyWritesAtOnceAndThenOneEveryThreeSeconds() {
    #expect(admittedCount { try limits.admitWrite(by: "phone") } == 20)
    clock.advance(to: clock.now + .milliseconds(2999))
    #expect(admittedCount { try limits.admitWrite(by: "phone") } == 0)
    clock.advance(to: clock.now + .milliseconds(1))
    #expect(admittedCount { try limits.admitWrite(by: "phone") } == 1)
  }

  @Test func devicesAndTheirChannelsAreCountedApart() {
    #expect(admittedCount { try limits.admitWrite(by: "phone") } == 20)
    #expect(admittedCount { try limits.admitWrite(by: "tablet") } == 20)
    #expect(admittedCount { try limits.admitOpening(by: "phone", limit: 5) } == 30)
  }

  @Test func aFloodOfNetworksDoesNotClearTheCountOfADevice() {
    #expect(admittedCount { try limits.admitWrite(by: "phone") } == 20)
    let addresses = (0...65536).map { IPAddress(v4: 10 << 24 + $0) }

    ManualClock.$current.withValue(clock) {
      for address in addresses { limits.count(DeviceRateLimits.Key(address), perMinute: 1) }
    }

    #expect(admittedCount { try limits.admitWrite(by: "phone") } == 0)
  }

  @Test func failedActivationsCountAgainstAWholeIPv6Network() throws {
    func key(_ address: String) throws -> DeviceRateLimits.Key {
      DeviceRateLimits.Key(try #require(IPAddress(address)))
    }
    #expect(admittedCount { try limits.check(key("2001:db8::1"), perMinute: 1) } == 100)

    try ManualClock.$current.withValue(clock) {
      limits.count(try key("2001:db8::1"), perMinute: 1)
      let error = #expect(throws: LocalRequestError.self) { try limits.check(key("2001:db8::2"), perMinute: 1) }
      #expect(error?.status == 429)
      #expect(error?.header?.value == "60")
    }
    #expect(admittedCount { try limits.check(key("2001:db8:0:1::1"), perMinute: 1) } == 100)
  }
}
