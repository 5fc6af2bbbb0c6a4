import Glibc
import SallyportWire

private let months: [String] = ["jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec"]
private let weekdays: [String] = ["monday", "tuesday", "wednesday", "thursday", "friday", "saturday", "sunday"]

/// HTTP's three forms of a date (RFC 9110 §5.6.7), from after the weekday. As in `strftime`, `%d` is the day, `%e` the
/// day that may begin with a space, `%b` the month, and `%Y` and `%y` the year with four and two digits.
private let forms: [(hasWholeWeekday: Bool, format: StaticString)] = [
  (false, ", %d %b %Y %H:%M:%S gmt"), (true, ", %d-%b-%y %H:%M:%S gmt"), (false, " %b %e %H:%M:%S %Y"),
]

/// Parses the date of a header such as `Expires` to seconds since 1970. It must have one of HTTP's three forms, in any
/// letter case, so one in another time zone is no date (RFC 9111 §4.2).
func unixTime(inHTTPDate text: String) -> Int? {
  let bytes = text.utf8Span.span
  var weekdayLength = 0
  while weekdayLength < bytes.count, bytes[weekdayLength].isLetter { weekdayLength += 1 }
  for form in forms {
    let isWeekday = weekdays.contains { name in
      let letters = name.utf8Span.span
      return bytes.extracting(first: weekdayLength)
        .equals(ignoringCase: form.hasWholeWeekday ? letters : letters.extracting(first: 3))
    }
    if isWeekday, let date = CalendarDate(bytes.extracting(droppingFirst: weekdayLength), format: form.format.bytes) {
      return date.unixTime
    }
  }
  return nil
}

/// Parses the `Expires` of a cookie to seconds since 1970, by the lenient algorithm of RFC 6265 §5.1.1.
func unixTime(inCookieDate text: String) -> Int? {
  // Most dates are well-formed, and that parser is much quicker.
  if let time = unixTime(inHTTPDate: text) { return time }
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
      year = CalendarDate.year(abbreviatedAs: found)
    }
  }
  guard let time, let day, let month, let year, time[2] < 60 else { return nil }
  return CalendarDate(year: year, month: month, day: day, hour: time[0], minute: time[1], second: time[2]).unixTime
}

/// A date and time in UTC, which may be one that does not exist.
private struct CalendarDate {
  var year = 0
  /// The month, from 0.
  var month = 0
  var day = 0
  var hour = 0
  var minute = 0
  var second = 0

  static func year(abbreviatedAs digits: Int) -> Int {
    digits + (digits < 70 ? 2000 : digits < 100 ? 1900 : 0)
  }

  /// The seconds since 1970, or nil if there is no such date. A leap second counts as the one before it.
  var unixTime: Int? {
    guard year >= 1601, hour < 24, minute < 60, second <= 60 else { return nil }
    var parts = tm()
    parts.tm_year = Int32(year - 1900)
    parts.tm_mon = Int32(month)
    parts.tm_mday = Int32(day)
    parts.tm_hour = Int32(hour)
    parts.tm_min = Int32(minute)
    parts.tm_sec = Int32(min(second, 59))
    let seconds = timegm(&parts)
    // A day that its month doesn't have has been moved into another.
    return parts.tm_mday == day ? seconds : nil
  }
}

extension CalendarDate {
  /// Reads a text that has exactly one of `forms`. Unlike `strptime`, it is strict, and ignores the locale.
  init?(_ text: Bytes, format: Bytes) {
    self.init()
    var position = 0
    var index = 0
    while index < format.count {
      let rest = text.extracting(droppingFirst: position)
      if format[index] == UInt8(ascii: "%") {
        guard let length = read(Unicode.Scalar(format[index + 1]), from: rest) else { return nil }
        position += length
        index += 2
      } else {
        guard !rest.isEmpty, rest[0].lowercased == format[index] else { return nil }
        position += 1
        index += 1
      }
    }
    guard position == text.count else { return nil }
  }

  /// Reads the part of a date with which `text` begins, and returns its length.
  private mutating func read(_ conversion: Unicode.Scalar, from text: Bytes) -> Int? {
    let length = conversion == "Y" ? 4 : conversion == "b" ? 3 : 2
    guard text.count >= length else { return nil }
    let part = text.extracting(first: length)
    let padding = conversion == "e" && part[0] == .space ? 1 : 0
    let number =
      conversion == "b"
      ? months.firstIndex { part.equals(ignoringCase: $0.utf8Span.span) }
      : part.extracting(droppingFirst: padding).decimalValue
    guard let number else { return nil }
    switch conversion {
    case "Y": year = number
    case "y": year = Self.year(abbreviatedAs: number)
    case "b": month = number
    case "d", "e": day = number
    case "H": hour = number
    case "M": minute = number
    default: second = number
    }
    return length
  }
}
