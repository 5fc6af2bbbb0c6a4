import SallyportConfiguration

/// Something that a list shows on one line.
protocol TableRow: Encodable {
  static var headings: [String] { get }
  var cells: [String?] { get }
}

extension Terminal {
  /// As a table, or with `--json` as an object that has the rows under `name`.
  static func print<Row: TableRow>(_ rows: [Row], named name: String, for arguments: Arguments) throws(Failure) {
    if arguments.has(.json) { return try print(json: [name: rows]) }
    guard !rows.isEmpty else { return note("There are none.") }
    let lines = [Row.headings] + rows.map { $0.cells.map { $0?.isEmpty == false ? $0?.printable ?? "" : "-" } }
    // One long name would push every other row's columns off the screen.
    let widths = Row.headings.indices.map { column in min(48, lines.map { $0[column].count }.max() ?? 0) }
    for cells in lines {
      let padded = zip(cells.dropLast(), widths).map { $0 + String(repeating: " ", count: max(0, $1 - $0.count)) }
      try print((padded + cells.suffix(1)).joined(separator: "  "))
    }
  }
}
