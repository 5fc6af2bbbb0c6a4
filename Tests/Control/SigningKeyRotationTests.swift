import SallyportCrypto
import SallyportProxy
import Testing

@testable import SallyportConfiguration
@testable import SallyportControl

struct SigningKeyRotationTests {
  private static let day = 86400

  private func settings(rotation: Int) -> Configuration.Assertions {
    Configuration.Assertions(issuer: "gateway", lifetime: 300, rotation: rotation)
  }

  @Test func theFirstKeyIsDueAtOnce() {
    #expect(settings(rotation: 30 * Self.day).isRotationDue(since: nil, at: 0))
  }

  @Test(arguments: [(30 * day, 29 * day), (3600, 1800)])
  func theNextKeyIsDueADayEarlyOrHalfwayThroughAShortPeriod(rotation: Int, dueAfter: Int) {
    #expect(!settings(rotation: rotation).isRotationDue(since: 1000, at: 1000 + dueAfter - 1))
    #expect(settings(rotation: rotation).isRotationDue(since: 1000, at: 1000 + dueAfter))
  }

  @Test func aKeyFromAClockThatWasAheadIsReplacedOnlyAfterACorrection() {
    let settings = settings(rotation: 30 * Self.day)
    #expect(settings.isRotationDue(since: 365 * Self.day, at: 0, distrustingDate: true))
    #expect(!settings.isRotationDue(since: 365 * Self.day, at: 0))
    #expect(!settings.isRotationDue(since: Self.day, at: 0, distrustingDate: true))
  }

  @Test func aKeyIsPublishedBeforeItSignsAndUntilItsTokensHaveExpired() throws {
    let old = try SigningKey()
    let new = try SigningKey()
    let switchover = 100_000
    let keys = SigningKeys([(old, 0), (new, switchover)])
    func published(at now: Int) -> [String] {
      keys.published(at: now, under: settings(rotation: Self.day)).map(\.id)
    }

    #expect(keys.current(at: switchover - 1)?.id == old.id)
    #expect(published(at: switchover - 1) == [old.id, new.id])
    #expect(keys.current(at: switchover)?.id == new.id)
    #expect(published(at: switchover + 3899) == [old.id, new.id])
    #expect(published(at: switchover + 3900) == [new.id])
  }
}
