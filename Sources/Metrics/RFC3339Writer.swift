import SallyportWire

/// A writer of RFC 3339 dates in UTC with microseconds. Consecutive dates mostly share their second, so it caches that
/// part of the text.
struct RFC3339Writer {
  var wallClockOffset = 0
  private var cachedSecond: Int?
  /// The text up to the fraction, as in `2024-02-29T00:00:00.`.
  private var cachedText = InlineArray<20, UInt8>(repeating: 0)

  mutating func write(_ instant: Instant, into output: inout ByteQueue) {
    let unixMicroseconds = (instant.nanoseconds + wallClockOffset) / 1000
    let (second, microseconds) = unixMicroseconds.quotientAndRemainder(dividingBy: 1_000_000)
    if second != cachedSecond { cache(second) }
    output.append(cachedText.span)
    output.append(number: microseconds, width: 6)
    output.append("Z")
  }

  private mutating func cache(_ second: Int) {
    let date = UTCDate(unixTime: second)
    cachedSecond = second
    store(date.year, in: 0..<4, followedBy: "-")
    store(date.month, in: 5..<7, followedBy: "-")
    store(date.day, in: 8..<10, followedBy: "T")
    store(date.hour, in: 11..<13, followedBy: ":")
    store(date.minute, in: 14..<16, followedBy: ":")
    store(date.second, in: 17..<19, followedBy: ".")
  }

  private mutating func store(_ number: Int, in digits: Range<Int>, followedBy separator: Unicode.Scalar) {
    var rest = number
    for index in digits.reversed() {
      cachedText[index] = UInt8(ascii: "0") + UInt8(rest % 10)
      rest /= 10
    }
    cachedText[digits.upperBound] = UInt8(ascii: separator)
  }
}
