import SallyportWire

/// The few JSON forms that a record needs, written straight into a buffer: a line is made for every request.
/// Each `key` is literal text with its punctuation, such as `,"user":`.
extension ByteQueue {
  @inline(__always) mutating func append(_ key: StaticString, string: String?) {
    append(key)
    if let string { append(quoting: string.utf8Span.span) } else { append("null") }
  }

  mutating func append(_ key: StaticString, strings: [String]?) {
    append(key)
    guard let strings else { return append("null") }
    append("[")
    for index in strings.indices { append(index == 0 ? "" : ",", string: strings[index]) }
    append("]")
  }

  private mutating func append(quoting text: Bytes) {
    append("\"")
    var plainStart = 0
    while case let index = text.scan(from: plainStart, for: Self.needsEscape), index < text.count {
      append(text.extracting(plainStart..<index))
      append("\\u")
      append(number: Int(text[index]), radix: 16, width: 4)
      plainStart = index + 1
    }
    append(text.extracting(droppingFirst: plainStart))
    append("\"")
  }

  @inline(__always) private static func needsEscape(_ bytes: Bytes.Vector) -> SIMDMask<SIMD16<Int8>> {
    let isControl = (bytes .< Bytes.Vector(repeating: .space)) .| (bytes .== Bytes.Vector(repeating: 0x7F))
    return isControl .| (bytes .== Bytes.Vector(repeating: UInt8(ascii: "\"")))
      .| (bytes .== Bytes.Vector(repeating: UInt8(ascii: "\\")))
  }

  /// Appends bytes from the wire, which need not be UTF-8, as a string. Empty text is written as null.
  mutating func append(_ key: StaticString, text: Bytes) {
    guard !text.isEmpty, text.scan(for: { $0 .> Bytes.Vector(repeating: 0x7F) }) == text.count else {
      return append(key, string: text.isEmpty ? nil : String(text))
    }
    append(key)
    append(quoting: text)
  }

  @inline(__always) mutating func append(_ key: StaticString, number: Int?) {
    append(key)
    if let number { append(decimal: number) } else { append("null") }
  }

  @inline(never) private mutating func append(decimal number: Int) {
    append(number: number)
  }

  @inline(__always) mutating func append(_ key: StaticString, flag: Bool) {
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

  mutating func append(_ key: StaticString, trace: TraceID?) {
    append(key)
    guard let words = trace?.words else { return append("null") }
    append("\"")
    for index in words.indices { append(number: Int(words[index]), radix: 16, width: 8) }
    append("\"")
  }

  mutating func append(_ key: StaticString, seconds interval: Interval) {
    append(key, number: interval.nanoseconds / 1_000_000_000)
    append(".")
    append(number: interval.nanoseconds / 1000 % 1_000_000, width: 6)
  }

  @inline(__always) mutating func append(_ key: StaticString, date: Instant?, using formatter: inout RFC3339Writer) {
    append(key)
    guard let date else { return append("null") }
    append("\"")
    formatter.write(date, into: &self)
    append("\"")
  }
}
