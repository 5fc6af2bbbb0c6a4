import Glibc
import SallyportWire
import Testing

@Suite struct UTCDateTests {
  /// The step is just under a day, so it meets every day from 1897 to 2103 at a different time.
  @Test func agreesWithTheCLibrary() {
    let disagreement = stride(from: -2_300_000_000, to: 4_200_000_000, by: 86_341).first { unixTime in
      var time = unixTime
      var parts = tm()
      gmtime_r(&time, &parts)
      let expected = [
        parts.tm_year + 1900, parts.tm_mon + 1, parts.tm_mday, parts.tm_wday, parts.tm_hour, parts.tm_min, parts.tm_sec,
      ]
      let date = UTCDate(unixTime: unixTime)
      let actual = [date.year, date.month, date.day, date.weekday, date.hour, date.minute, date.second]
      return actual != expected.map(Int.init)
    }
    #expect(disagreement == nil)
  }

  @Test func formatsTheExampleOfRFC9110() {
    #expect(httpDate(unixTime: 784_111_777) == "Sun, 06 Nov 1994 08:49:37 GMT")
  }
}
