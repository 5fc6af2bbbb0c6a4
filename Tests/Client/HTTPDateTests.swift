import Testing

@testable import SallyportClient

@Suite struct HTTPDateTests {
  @Test(arguments: [
    "Sun, 06 Nov 1994 08:49:37 GMT", "Sunday, 06-Nov-94 08:49:37 GMT", "Sun Nov  6 08:49:37 1994",
    "SUN, 06 nov 1994 08:49:37 gmt",
  ])
  func readsEachOfTheThreeForms(text: String) {
    #expect(unixTime(inHTTPDate: text) == 784_111_777)
    #expect(unixTime(inCookieDate: text) == 784_111_777)
  }

  @Test(arguments: [
    "", "0", "-1", "31 Feb 2030 00:00:00", "06 Nov 1994", "06 Nov 1994 24:00:00", "1 Jan 1600 0:0:0", "Sun",
    "Sun, 31 Feb 2030 00:00:00 GMT", "Sun, 00 Feb 2030 00:00:00 GMT", "Sun, 06 Nov 1994 08:49:",
  ])
  func refusesWhatIsNoDate(text: String) {
    #expect(unixTime(inHTTPDate: text) == nil)
    #expect(unixTime(inCookieDate: text) == nil)
  }

  @Test(arguments: [
    "Sun, 06 Nov 1994 08:49:37 UTC", "Sun, 06 Nov 1994 08:49:37 AEST", "Sun, 06 Nov 1994 08:49:37",
    "Sun, 06 Nov 94 08:49:37 GMT", "Sun 06 Nov 1994 08:49:37 GMT", "Sun, 06-Nov-1994 08:49:37 GMT",
    "Sun,  06  Nov 1994 08:49:37 GMT", "Sun, 06 Nov 1994 8:49:37 GMT", "Sun, 6 Nov 1994 08:49:37 GMT",
    "Sun, 06 Nov 1994 08:49:37 GMT+1", "06 Nov 1994 08:49:37 GMT", "Abc, 06 Nov 1994 08:49:37 GMT",
  ])
  func onlyACookieMayHaveAMalformedDate(text: String) {
    #expect(unixTime(inHTTPDate: text) == nil)
    #expect(unixTime(inCookieDate: text) == 784_111_777)
  }

  @Test func aLeapSecondCountsAsTheOneBefore() {
    #expect(unixTime(inHTTPDate: "Sat, 31 Dec 2016 23:59:60 GMT") == 1_483_228_799)
  }
}
