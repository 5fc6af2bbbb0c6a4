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
    let parts = utf8.split(separator: UInt8(ascii: separator), maxSplits: 1, omittingEmptySubsequences: false)
      .map { String(decoding: $0, as: UTF8.self).trimmingBlanks }
    return (parts[0], parts.dropFirst().first)
  }

  /// The trimmed parts that are not empty.
  package func split(outsideQuotesAt separator: Unicode.Scalar) -> [String] {
    var isQuoted = false
    var isEscaped = false
    return Array(utf8).split { byte in
      if byte == UInt8(ascii: "\""), !isEscaped { isQuoted.toggle() }
      isEscaped = isQuoted && !isEscaped && byte == UInt8(ascii: "\\")
      return byte == UInt8(ascii: separator) && !isQuoted
    }.map { String(decoding: $0, as: UTF8.self).trimmingBlanks }.filter { !$0.isEmpty }
  }

  /// The text parsed as `name`, `name=token` or `name="text"`, with the name in lower case.
  package var parameter: (name: String, value: String?) {
    let (name, value) = halves(at: "=")
    return (name.lowercased(), value?.unquoted)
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
