import Glibc
import SallyportWire

/// Writes instants as RFC 3339 in UTC with microseconds. Neighbouring dates mostly share their second, so it is kept.
struct DateFormatter {
  var wallClockOffset = 0
  private var second: Int?
  private var secondText: InlineArray<21, UInt8> = .init(repeating: 0)

  mutating func write(_ instant: Instant, into output: inout ByteQueue) {
    var (second, microseconds) = ((instant.nanoseconds + wallClockOffset) / 1000).quotientAndRemainder(
      dividingBy: 1_000_000)
    if second != self.second {
      var parts = tm()
      gmtime_r(&second, &parts)
      self.second = second
      withUnsafeMutableBytes(of: &secondText) { text in
        _ = strftime(text.baseAddress.unsafelyUnwrapped, text.count, "%Y-%m-%dT%H:%M:%S.", &parts)
      }
    }
    output.append(secondText.span.extracting(droppingLast: 1))
    output.append(number: microseconds, width: 6)
    output.append("Z")
  }
}
