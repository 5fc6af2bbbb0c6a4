package import FoundationEssentials
package import SallyportWire

/// A point in time as the gateway's APIs write it: RFC 3339 in UTC, with milliseconds.
package struct Timestamp: Equatable, Sendable {
  private static let format = Date.ISO8601FormatStyle(includingFractionalSeconds: true)

  package let unixTime: Double

  package init(unixTime: Int) {
    self.unixTime = Double(unixTime)
  }

  package init(_ instant: Instant) {
    unixTime = Interval(nanoseconds: instant.nanoseconds + Instant.wallClockOffset).inSeconds
  }

  package init?(text: String) {
    guard let date = try? Self.format.parse(text) else { return nil }
    unixTime = date.timeIntervalSince1970
  }

  package var date: Date { Date(timeIntervalSince1970: unixTime) }
  package var text: String { date.formatted(Self.format) }
}

extension Timestamp: Codable {
  package init(from decoder: any Decoder) throws {
    guard let timestamp = Timestamp(text: try String(from: decoder)) else {
      throw DecodingError.dataCorrupted(.init(codingPath: decoder.codingPath, debugDescription: "not RFC 3339"))
    }
    self = timestamp
  }

  package func encode(to encoder: any Encoder) throws {
    try text.encode(to: encoder)
  }
}
