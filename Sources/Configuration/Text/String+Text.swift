extension String {
  /// The text in double quotes, with unprintable characters escaped. YAML reads it back as the same text, and a
  /// terminal shows it as text.
  package var quoted: String {
    "\"\(unicodeScalars.map(\.escaped).joined())\""
  }

  /// The text with unprintable characters escaped, so that a terminal shows it as text.
  package var printable: String {
    guard utf8.contains(where: { !(0x20...0x7E).contains($0) }) else { return self }
    return unicodeScalars.map { $0 == "\"" || $0 == "\\" ? String($0) : $0.escaped }.joined()
  }

  /// The text quoted, and cut to a length that suits a message.
  var excerpt: String {
    let start = String(unicodeScalars.prefix(80))
    return start.quoted + (start.utf8.count < utf8.count ? "..." : "")
  }
}

extension Unicode.Scalar {
  fileprivate var escaped: String {
    switch properties.generalCategory {
    case .spaceSeparator where self == " ":
      return " "
    case .control, .format, .spaceSeparator, .lineSeparator, .paragraphSeparator, .unassigned:
      let digits = String(value, radix: 16, uppercase: true)
      let escape = value <= 0xFFFF ? "\\u" : "\\U"
      let width = value <= 0xFFFF ? 4 : 8
      return escape + String(repeating: "0", count: width - digits.count) + digits
    default:
      return self == "\"" || self == "\\" ? "\\\(self)" : String(self)
    }
  }
}

extension String {
  /// The lines of the text, however they end, without a byte order mark. Empty lines are kept, so that a position gives
  /// a line's number.
  var lines: [Substring] {
    trimmingPrefix("\u{FEFF}").split(omittingEmptySubsequences: false, whereSeparator: \.isNewline)
  }
}

extension StringProtocol {
  /// The text without the white space at its ends.
  package var trimmed: SubSequence {
    let rest = drop(while: \.isWhitespace)
    return rest.lastIndex { !$0.isWhitespace }.map { rest[...$0] } ?? rest
  }
}
