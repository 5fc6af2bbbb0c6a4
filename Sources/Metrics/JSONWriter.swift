import SallyportWire

/// The few JSON forms that a record needs, written straight into a buffer: a line is made for every request.
/// Each `key` is literal text with its punctuation, such as `,"user":`.
extension ByteQueue {
  mutating func append(_ key: StaticString, string: String?) {
    append(key)
    guard let string else { return append("null") }
    append("\"")
    let text = string.utf8Span.span
    var plainStart = 0
    for index in text.indices {
      let byte = text[index]
      guard byte < .space || byte == 0x7F || byte == UInt8(ascii: "\"") || byte == UInt8(ascii: "\\") else { continue }
      append(text.extracting(plainStart..<index))
      append("\\u")
      append(number: Int(byte), radix: 16, width: 4)
      plainStart = index + 1
    }
    append(text.extracting(droppingFirst: plainStart))
    append("\"")
  }

  /// For bytes from the wire, which need not be UTF-8. None at all are null.
  mutating func append(_ key: StaticString, text: Bytes) {
    append(key, string: text.isEmpty ? nil : String(text))
  }

  mutating func append(_ key: StaticString, number: Int?) {
    append(key)
    if let number { append(number: number) } else { append("null") }
  }

  mutating func append(_ key: StaticString, flag: Bool) {
    append(key)
    append(flag ? "true" : "false")
  }

  mutating func append(_ key: StaticString, address: IPAddress?) {
    guard let v4 = address?.v4 else { return append(key, string: address?.description) }
    append(key)
    append("\"", number: Int(v4 >> 24))
    for shift in stride(from: 16, through: 0, by: -8) { append(".", number: Int(v4 >> shift & 255)) }
    append("\"")
  }

  mutating func append(_ key: StaticString, seconds interval: Interval) {
    append(key, number: interval.nanoseconds / 1_000_000_000)
    append(".")
    append(number: interval.nanoseconds / 1000 % 1_000_000, width: 6)
  }

  mutating func append(_ key: StaticString, date: Instant?, using formatter: inout DateFormatter) {
    append(key)
    guard let date else { return append("null") }
    append("\"")
    formatter.write(date, into: &self)
    append("\"")
  }
}
