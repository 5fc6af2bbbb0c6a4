import SallyportWire
import Testing

@testable import SallyportRegistry

@Test func retriesThatFailWithoutWaitingAreAllowedToWaitAgain() {
  let clock = ManualClock(unixTime: 0)
  ManualClock.$current.withValue(clock) {
    var timeouts = LockTimeouts()
    let waits = (0..<18).filter { _ in
      let mayWait = timeouts.mayWait
      if mayWait { clock.advance(to: clock.now + .seconds(5)) }
      timeouts.record(RegistryError.locked("a.db"))
      clock.advance(to: clock.now + .milliseconds(400))
      return mayWait
    }
    #expect(waits == [0, 8, 16])
  }
}
