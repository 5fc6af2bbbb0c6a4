import FoundationEssentials
import SallyportWire

/// An instant as the API shows it: RFC 3339 in UTC, with milliseconds.
struct Timestamp: Encodable {
  let unixTime: Double

  init(_ instant: Instant) {
    unixTime = Interval(nanoseconds: instant.nanoseconds + Instant.wallClockOffset).inSeconds
  }

  init(unixTime: Int) {
    self.unixTime = Double(unixTime)
  }

  func encode(to encoder: any Encoder) throws {
    let date = Date(timeIntervalSince1970: unixTime)
    try date.formatted(Date.ISO8601FormatStyle(includingFractionalSeconds: true)).encode(to: encoder)
  }
}
