import SallyportPolicy
import SallyportWire
import Testing

struct BlockedProtocolsTests {
  @Test func byDefaultOnlyCurrentVersionsAreOffered() {
    let blocked = BlockedProtocols()
    #expect(blocked.currentOffer == .tls12 ... .tls13)
    #expect(blocked.legacyOffer == nil)
    #expect(blocked.openBelowBlocked.isEmpty)
  }

  @Test func unblockedOldVersionsStayOutOfTheFirstOffer() {
    #expect(BlockedProtocols([]).currentOffer == .tls12 ... .tls13)
    #expect(BlockedProtocols([]).legacyOffer == .tls10 ... .tls11)
    #expect(BlockedProtocols([.ssl3, .tls10]).legacyOffer == .tls11 ... .tls11)
  }

  @Test func aGapIsHonouredAndReported() {
    let blocked = BlockedProtocols([.tls11, .tls12])
    #expect(blocked.currentOffer == .tls13 ... .tls13)
    #expect(blocked.legacyOffer == .tls10 ... .tls10)
    #expect(blocked.openBelowBlocked == [.ssl3, .tls10])
  }
}
