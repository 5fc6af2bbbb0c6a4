import SallyportConfiguration

/// A reader of CSV as spreadsheets save it.
struct CSV {
  struct ParseError: Error {
    let problem: String
  }

  struct Row {
    /// The line on which the row starts.
    let line: Int
    /// The trimmed cells. At least one is not empty.
    let cells: [String]

    /// The cell in a column. A row may end before its last columns, which are then empty.
    subscript(column: Int) -> String { cells.indices.contains(column) ? cells[column] : "" }
  }

  private var rest: Substring
  private var line = 1
  /// The separator from a first line such as `sep=;`, with which some exports tell Excel their separator.
  private var declaredSeparator: Character?
  /// The separator in use: a comma, a semicolon or a tab, whichever came first outside quotes.
  private var seenSeparator: Character?

  init(_ bytes: [UInt8]) throws(ParseError) {
    rest = try Substring(Self.text(of: bytes))
    let firstLine = rest.prefix { !$0.isNewline }
    if firstLine.hasPrefix("sep="), firstLine.count > 4 {
      declaredSeparator = firstLine.dropFirst(4).first
      rest = rest[firstLine.endIndex...]
    }
  }

  /// Detects the separator afresh for the row after a title, whose commas say nothing about the table below it.
  mutating func forgetSeparator() {
    seenSeparator = nil
  }

  mutating func remainingRows() throws(ParseError) -> [Row] {
    var rows: [Row] = []
    while let row = try nextRow() { rows.append(row) }
    return rows
  }

  /// Returns the next row, and skips rows of empty cells.
  mutating func nextRow() throws(ParseError) -> Row? {
    while !rest.isEmpty {
      let firstLine = line
      let cells = try takeCells()
      if cells.contains(where: { !$0.isEmpty }) { return Row(line: firstLine, cells: cells) }
    }
    return nil
  }

  private mutating func takeCells() throws(ParseError) -> [String] {
    var cells: [String] = []
    var cell = ""
    while let character = rest.popFirst(), !character.isNewline {
      if isSeparator(character) {
        seenSeparator = character
        cells.append(String(cell.trimmed))
        cell = ""
      } else if character == "\"", cell.trimmed.isEmpty {
        cell = try takeQuoted()
      } else {
        cell.append(character)
      }
    }
    line += 1
    return cells + [String(cell.trimmed)]
  }

  private func isSeparator(_ character: Character) -> Bool {
    guard let separator = declaredSeparator ?? seenSeparator else { return ",;\t".contains(character) }
    return character == separator
  }

  private mutating func takeQuoted() throws(ParseError) -> String {
    var text = ""
    while let character = rest.popFirst() {
      if character == "\"" {
        guard rest.first == "\"" else {
          line += text.count(where: \.isNewline)
          return text
        }
        rest.removeFirst()
      }
      text.append(character)
    }
    throw ParseError(problem: "line \(line) leaves a quote open")
  }

  /// Decodes UTF-8, or UTF-16 with a byte order mark. A guess at another encoding would issue keys to misspelt names.
  private static func text(of bytes: [UInt8]) throws(ParseError) -> String {
    let text: String?
    if bytes.starts(with: [0xFF, 0xFE]), bytes.count.isMultiple(of: 2) {
      let units = stride(from: 2, to: bytes.count, by: 2).map { UInt16(bytes[$0]) | UInt16(bytes[$0 + 1]) << 8 }
      text = String(validating: units, as: UTF16.self)
    } else {
      text = String(validating: bytes.dropFirst(bytes.starts(with: [0xEF, 0xBB, 0xBF]) ? 3 : 0), as: UTF8.self)
    }
    guard let text, !text.utf8.contains(0) else {
      throw ParseError(problem: "it is not UTF-8 text; save it as CSV UTF-8")
    }
    return text
  }
}
