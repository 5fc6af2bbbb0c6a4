import FoundationEssentials
import Testing

@testable import SallyportClient

@Suite struct StandingTests {
  let start = Date(timeIntervalSince1970: 1_800_000_000)

  func view(_ state: String = "active", _ more: String = "") throws -> DeviceView {
    let json = """
      {"state": "\(state)", "user": "erin", "gatewayAuthorities": [], \(more)
       "renewAfter": "2027-01-15T08:00:00.000Z", "certificateExpires": "2027-01-18T08:00:00.000Z"}
      """
    return try DeviceView(fromGateway: Data(json.utf8))
  }

  func standing(under view: DeviceView) -> Standing {
    var standing = Standing()
    standing.takeUp(Contact(view: view, date: start), of: "one")
    standing.lock = nil
    standing.lastActivity = start
    return standing
  }

  @Test func aStateThatALaterGatewayAddsShutsOut() throws {
    #expect(try standing(under: view("quarantined")).state(at: start) == .blocked)
  }

  @Test func settingTheClockBackDoesNotPutOffTheOfflineLock() throws {
    let standing = try standing(under: view("active", #""offlineLock": 600,"#))
    let states = [-86401, -86399, 599, 600].map { standing.state(at: start + $0) }
    #expect(states == [.offlineLocked, .authorized, .authorized, .offlineLocked])
  }

  @Test func aConnectionFromBeforeTheMachineSleptIsNoContact() throws {
    var standing = try standing(under: view("active", #""offlineLock": 600,"#))
    #expect([60, 120, 3600].map { standing.prolongContact(until: start + $0) } == [true, true, false])
    #expect([719, 720].map { standing.state(at: start + $0) } == [.authorized, .offlineLocked])
  }

  @Test func theNewerOfWhatWasHeardAndWhatIsStoredCounts() throws {
    var standing = try standing(under: view("locked"))
    try standing.takeUp(Contact(view: view(), date: start - 1), of: "one")
    #expect(standing.state(at: start) == .locked)
    try standing.takeUp(Contact(view: view("blocked"), date: start + 1), of: "one")
    #expect(standing.state(at: start) == .blocked)
    standing.takeUp(nil, of: "another")
    #expect(standing.state(at: start) == .authorized)
  }

  @Test func renewalsAreSpacedAndOnlyTriedWhereTheyCanSucceed() throws {
    #expect(try view().renewalDate(afterTryAt: .distantPast) == start)
    #expect(try view().renewalDate(afterTryAt: start + 5) == start + 605)
    #expect(try view("expired").renewalDate(afterTryAt: start) == .distantPast)
    #expect(try view("blocked").renewalDate(afterTryAt: .distantPast) == nil)
  }

  @Test func pausesDoubleUpToHalfAMinute() {
    var backoff = Backoff()
    for longest in [250, 500, 1000, 2000, 4000, 8000, 16000, 30000, 30000] {
      #expect((Duration.milliseconds(longest / 2) ... .milliseconds(longest)).contains(backoff.next()))
    }
  }
}
