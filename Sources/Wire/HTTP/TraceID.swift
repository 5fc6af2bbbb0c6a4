/// The id of the trace that a request belongs to (W3C Trace Context §3.2).
package struct TraceID: Equatable, Sendable {
  private static let fieldLength = 55

  /// The id's sixteen bytes, as four big-endian words.
  package let words: SIMD4<UInt32>

  /// Reads the `traceparent` header. Fails if there is none, or if it is one that a server would ignore too.
  package init?(in fields: borrowing Fields) {
    guard let range = fields.first(.traceparent) else { return nil }
    let value = fields[range]
    guard Self.isWellFormed(value) else { return nil }
    var words = SIMD4<UInt32>()
    for digit in 0..<32 { words[digit / 8] = words[digit / 8] << 4 | UInt32(value[3 + digit].hexValue ?? 0) }
    guard words != .zero else { return nil }
    self.words = words
  }

  package var hex: String {
    words.indices.map { String(1 << 32 | Int(words[$0]), radix: 16).dropFirst() }.joined()
  }

  /// Whether a `traceparent` value has the right form. Versions after 00 may add parts.
  private static func isWellFormed(_ value: Bytes) -> Bool {
    let dash = UInt8(ascii: "-")
    guard value.count >= fieldLength, !value.starts(with: "ff"),
      value.count == fieldLength || (!value.starts(with: "00") && value[fieldLength] == dash)
    else { return false }
    return (0..<fieldLength).allSatisfy { index in
      index == 2 || index == 35 || index == 52
        ? value[index] == dash : value[index].hexValue != nil && !value[index].isUppercase
    }
  }
}
