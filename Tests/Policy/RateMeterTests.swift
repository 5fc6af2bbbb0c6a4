import SallyportPolicy
import SallyportWire
import Testing

@Suite struct RateMeterTests {
  let start = Instant(nanoseconds: 0) + .seconds(100)

  @Test func admitsASecondsWorthAtOnceAndThenTheRate() {
    var meter = RateMeter()
    #expect((0..<50).count { _ in meter.admit(perSecond: 10, at: start) } == 10)
    #expect((0..<50).count { _ in meter.admit(perSecond: 10, at: start + .milliseconds(300)) } == 3)
    #expect((0..<50).count { _ in meter.admit(perSecond: 10, at: start + .seconds(60)) } == 10)
  }

  @Test func makesADebtWaitUntilItIsPaid() {
    var meter = RateMeter()
    #expect(meter.charge(1000, perSecond: 1000, at: start) == nil)
    #expect(meter.charge(2500, perSecond: 1000, at: start) == .milliseconds(2500))
    #expect(meter.charge(0, perSecond: 1000, at: start + .seconds(2)) == .milliseconds(500))
  }
}
