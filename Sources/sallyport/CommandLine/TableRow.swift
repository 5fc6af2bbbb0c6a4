import SallyportConfiguration

/// A value that a command prints as one row of a table.
protocol TableRow: Encodable {
  static var headings: [String] { get }
  var cells: [String?] { get }
}

extension Terminal {
  /// Prints rows as a table, or with `--json` as an object that has the rows under `name`.
  static func print<Row: TableRow>(_ rows: [Row], named name: String, for arguments: Arguments) throws(CommandFailure) {
    if arguments.has(.json) { return try print(json: [name: rows]) }
    try print(table: rows.map(\.cells), headings: Row.headings)
  }

  static func print(table rows: [[String?]], headings: [String]) throws(CommandFailure) {
    guard !rows.isEmpty else { return note("There are none.") }
    func text(of cell: String?) -> String {
      guard let cell, !cell.isEmpty else { return "-" }
      return cell.printable
    }
    func width(of text: String) -> Int {
      text.utf8Span.isKnownASCII ? text.utf8.count : text.count
    }
    let lines = [headings] + rows.map { $0.map(text) }
    // One long name would push every other row's columns off the screen.
    let widths = headings.indices.map { column in min(48, lines.map { width(of: $0[column]) }.max() ?? 0) }
    let paddedLines = lines.map { cells in
      let padded = zip(cells.dropLast(), widths).map { $0 + String(repeating: " ", count: max(0, $1 - width(of: $0))) }
      return (padded + cells.suffix(1)).joined(separator: "  ")
    }
    try print(paddedLines.joined(separator: "\n"))
  }
}
