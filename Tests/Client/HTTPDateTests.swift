import Testing

@testable import SallyportClient

@Suite struct HTTPDateTests {
  @Test(arguments: ["Sun, 06 Nov 1994 08:49:37 GMT", "Sunday, 06-Nov-94 08:49:37 GMT", "Sun Nov  6 08:49:37 1994"])
  func readsEachOfTheThreeForms(text: String) {
    #expect(unixTime(inHTTPDate: text) == 784_111_777)
  }

  @Test(arguments: ["", "0", "-1", "31 Feb 2030 00:00:00", "06 Nov 1994", "06 Nov 1994 24:00:00", "1 Jan 1600 0:0:0"])
  func refusesWhatIsNoDate(text: String) {
    #expect(unixTime(inHTTPDate: text) == nil)
  }
}
