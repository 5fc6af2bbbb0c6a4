import SallyportWire
import Testing

@testable import SallyportTransport

struct TicketKeysTests {
  private func second(_ count: Int) -> Instant { Instant(nanoseconds: 0) + .seconds(count) }

  @Test func aKeyEncryptsForOnePeriodAndDecryptsForTwo() {
    let keys = TicketKeys(rotatingEvery: .seconds(100))
    let first = keys.encryptionKey(at: second(0)).name

    #expect(keys.encryptionKey(at: second(99)).name == first)
    #expect(keys.encryptionKey(at: second(100)).name != first)
    #expect(keys.key(named: first, at: second(199)) != nil)
    #expect(keys.key(named: first, at: second(200)) == nil)
  }
}
