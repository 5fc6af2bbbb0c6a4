import SallyportPolicy
import Testing

@Suite struct VoucherChainTests {
  /// Devices of which each has vouched for the next. The certificate of "b" expires first, at 100.
  var devices: [String: RegisteredDevice] = [:]

  init() {
    for (id, voucher, expiry) in [("a", nil, 200), ("b", "a", 100), ("c", "b", 50)] as [(String, String?, Int)] {
      var device = RegisteredDevice(id: id, user: "erin", groups: [], app: id, activated: 0)
      device.voucher = voucher
      device.certificateExpiry = expiry
      devices[id] = device
    }
  }

  private func chain(above id: String, at now: Int = 0) throws -> VoucherChain {
    VoucherChain(above: try #require(devices[id]), grace: 10, at: now) { devices[$0] }
  }

  @Test func aDeviceWithoutAVoucherDependsOnNothing() throws {
    let chain = try chain(above: "a", at: 1000)
    #expect(chain.refusal == nil && chain.expiry == nil && chain.root == "a")
  }

  @Test func itEndsWhenTheFirstVoucherIsPastRenewal() throws {
    let before = try chain(above: "c", at: 109)
    #expect(before.refusal == nil && before.expiry == 110 && before.root == "a")
    #expect(try chain(above: "c", at: 110).refusal == .voucherEnded("b"))
  }

  @Test(arguments: [("a", "b"), ("b", "a"), ("a", "a")])
  mutating func aBlockOutranksAnEnd(blocked: String, wiped: String) throws {
    devices[wiped]?.apply(.wipe)
    #expect(try chain(above: "c").refusal == .voucherEnded(wiped))
    devices[blocked]?.apply(.block)
    #expect(try chain(above: "c").refusal == .voucherBlocked(blocked) && chain(above: "c").hasEnded)
  }

  @Test mutating func aDamagedChainHasEnded() throws {
    devices["a"]?.voucher = "c"
    #expect(try chain(above: "c").hasEnded)
    devices["a"] = nil
    #expect(try chain(above: "c").hasEnded)
  }
}
