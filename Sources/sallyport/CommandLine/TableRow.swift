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
    guard !rows.isEmpty else { return note("There are none.") }
    func text(of cell: String?) -> String {
      guard let cell, !cell.isEmpty else { return "-" }
      return cell.printable
    }
    let lines = [Row.headings] + rows.map { $0.cells.map(text) }
    // One long name would push every other row's columns off the screen.
    let widths = Row.headings.indices.map { column in min(48, lines.map { $0[column].count }.max() ?? 0) }
    for cells in lines {
      let padded = zip(cells.dropLast(), widths).map { $0 + String(repeating: " ", count: max(0, $1 - $0.count)) }
      try print((padded + cells.suffix(1)).joined(separator: "  "))
    }
  }
}
