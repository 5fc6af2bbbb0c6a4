import Glibc
import SallyportWire

/// Parses a date to seconds since 1970, by the algorithm of RFC 6265 §5.1.1, which reads HTTP's three forms of a date
/// too.
func unixTime(inHTTPDate text: String) -> Int? {
  let months = ["jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec"]
  func number(in token: Substring.UTF8View, digits: ClosedRange<Int>) -> Int? {
    let start = token.prefix(while: \.isDigit)
    return digits.contains(start.count) ? Int(String(decoding: start, as: UTF8.self)) : nil
  }

  var time: [Int]?
  var day: Int?
  var month: Int?
  var year: Int?
  for token in text[...].utf8.split(whereSeparator: { $0 < 0x7F && !$0.isDigit && !$0.isLetter && $0 != .colon }) {
    let clock = token.split(separator: .colon).compactMap { number(in: $0, digits: 1...2) }
    if time == nil, clock.count == 3 {
      time = clock
    } else if day == nil, let found = number(in: token, digits: 1...2) {
      day = found
    } else if month == nil, let found = months.firstIndex(where: { token.lazy.map(\.lowercased).starts(with: $0.utf8) })
    {
      month = found
    } else if year == nil, let found = number(in: token, digits: 2...4) {
      year = found + (found < 70 ? 2000 : found < 100 ? 1900 : 0)
    }
  }
  guard let time, let day, let month, let year, year >= 1601, time[0] < 24, time[1] < 60, time[2] < 60 else {
    return nil
  }
  var parts = tm()
  parts.tm_year = Int32(year - 1900)
  parts.tm_mon = Int32(month)
  parts.tm_mday = Int32(day)
  parts.tm_hour = Int32(time[0])
  parts.tm_min = Int32(time[1])
  parts.tm_sec = Int32(time[2])
  let seconds = timegm(&parts)
  // A day that its month doesn't have has been moved into another.
  return parts.tm_mday == day ? seconds : nil
}
