// The common syntax of header values (RFC 9110 §5.6), on strings. It works on bytes, since a separator with a combining
// mark behind it is another character but still separates.

extension String {
  package var isToken: Bool { !isEmpty && utf8.allSatisfy(\.isTokenCharacter) }

  /// The text without spaces and tabs at its ends.
  package var trimmingBlanks: String {
    let bytes = utf8Span.span
    return String(bytes.extracting(bytes.trimming(bytes.indices)))
  }

  /// The trimmed text before and after the first `separator`.
  package func halves(at separator: Unicode.Scalar) -> (String, String?) {
    let bytes = utf8Span.span
    guard let index = bytes.firstIndex(of: UInt8(ascii: separator)) else { return (trimmingBlanks, nil) }
    let before = bytes.trimming(0..<index)
    let after = bytes.trimming(index + 1..<bytes.count)
    return (String(bytes.extracting(before)), String(bytes.extracting(after)))
  }

  /// The trimmed parts that are not empty.
  package func split(outsideQuotesAt separator: Unicode.Scalar) -> [String] {
    let bytes = utf8Span.span
    var parts: [String] = []
    var start = 0
    while start < bytes.count {
      let end = bytes.endOfMember(from: start, separator: UInt8(ascii: separator))
      let part = bytes.trimming(start..<end)
      if !part.isEmpty { parts.append(String(bytes.extracting(part))) }
      start = end + 1
    }
    return parts
  }

  /// The text parsed as `name`, `name=token` or `name="text"`, with the name in lower case.
  package var parameter: (name: String, value: String?) {
    let (name, value) = halves(at: "=")
    let isLowercase = name.utf8Span.span.allSatisfy { $0 < 0x80 && $0.lowercased == $0 }
    return (isLowercase ? name : name.lowercased(), value?.unquoted)
  }

  /// The text as a number of seconds, if it has only digits. A larger one than 2³¹ counts as 2³¹ (RFC 9111 §1.2.2).
  package var deltaSeconds: Int? {
    !isEmpty && utf8.allSatisfy(\.isDigit) ? Swift.min(Int(self) ?? .max, 1 << 31) : nil
  }

  private var unquoted: String {
    let quote = UInt8(ascii: "\"")
    guard utf8.count >= 2, utf8.first == quote, utf8.last == quote else { return self }
    var isEscaped = false
    let kept = utf8.dropFirst().dropLast().filter { byte in
      isEscaped = !isEscaped && byte == UInt8(ascii: "\\")
      return !isEscaped
    }
    return String(decoding: kept, as: UTF8.self)
  }
}
