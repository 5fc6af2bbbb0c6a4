extension String {
  /// In double quotes, with whatever doesn't print escaped. YAML reads it back as the same text, and a terminal shows
  /// it as text.
  package var quoted: String {
    "\"\(unicodeScalars.map(\.escaped).joined())\""
  }

  /// With whatever doesn't print escaped, so that a terminal shows it as text.
  package var printable: String {
    unicodeScalars.map { $0 == "\"" || $0 == "\\" ? String($0) : $0.escaped }.joined()
  }

  /// Quoted, and cut to a length that suits a message.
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
      let (escape, width) = value <= 0xFFFF ? ("\\u", 4) : ("\\U", 8)
      return escape + String(repeating: "0", count: width - digits.count) + digits
    default:
      return self == "\"" || self == "\\" ? "\\\(self)" : String(self)
    }
  }
}
