extension Option {
  static let csv = Option(flag: "--csv", help: "Print the result as CSV, which is safe to open in a spreadsheet")
}

extension CSV {
  /// Returns one row of CSV (RFC 4180), without its line ending.
  static func line(_ cells: [String]) -> String {
    cells.map(cell).joined(separator: ",")
  }

  /// Returns a cell that a spreadsheet shows as the text that it is, and that a terminal does not obey.
  ///
  /// A spreadsheet runs a cell that begins like a formula, quoted or not, unless an apostrophe comes first. One that is
  /// set to another separator begins a cell at each semicolon or tab too, so a formula after those is defused as well.
  private static func cell(_ text: String) -> String {
    guard !text.utf8.allSatisfy(isPlain) || text.utf8.first == UInt8(ascii: "-") else { return text }
    var safe = String.UnicodeScalarView()
    var isAtStart = true
    for scalar in text.unicodeScalars {
      if isAtStart, formulaStarts.contains(scalar) { safe.append("'") }
      if scalar == "\"" { safe.append("\"") }
      let isControl = [.control, .lineSeparator, .paragraphSeparator].contains(scalar.properties.generalCategory)
      safe.append(isControl ? " " : scalar)
      isAtStart = scalar == ";" || (isAtStart && (isControl || scalar == "\"" || scalar.properties.isWhitespace))
    }
    return "\"\(String(safe))\""
  }

  /// What a formula begins with. East Asian spreadsheets take the full-width forms too.
  private static let formulaStarts = Set("=+-@\u{FF1D}\u{FF0B}\u{FF0D}\u{FF20}".unicodeScalars)

  private static func isPlain(_ byte: UInt8) -> Bool {
    switch Unicode.Scalar(byte) {
    case "a"..."z", "A"..."Z", "0"..."9", ".", ":", "_", "-": true
    default: false
    }
  }
}

extension Arguments {
  /// Whether the result is wanted as CSV.
  func wantsCSV() throws(CommandFailure) -> Bool {
    guard !has(.csv) || !has(.json) else { throw usageError("give --csv or --json, and not both") }
    return has(.csv)
  }
}
