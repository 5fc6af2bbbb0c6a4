import SallyportConfiguration

/// A file of users, divided into the titles above its header, the header if it has one, and the rows.
struct UserTable {
  /// The number of rows in which a header is looked for.
  private static let searchedRows = 20

  private(set) var titles: [CSV.Row] = []
  private(set) var header: CSV.Row?
  let rows: [CSV.Row]

  init(_ file: CSV, options: UserList.Options) throws(CSV.ParseError) {
    var reader = file
    if options.mayHaveHeader {
      let top = Self.top(of: file)
      if let index = try Self.headerIndex(in: top.map(\.row), options: options) {
        titles = top[..<index].map(\.row)
        header = top[index].row
        reader = top[index].readerAfter
      }
    }
    rows = try reader.remainingRows()
    if options.mayHaveHeader { try refuseOtherFormats() }
  }

  /// Returns the first rows, each read with a separator of its own.
  private static func top(of file: CSV) -> [(row: CSV.Row, readerAfter: CSV)] {
    var reader = file
    var top: [(row: CSV.Row, readerAfter: CSV)] = []
    // An error is reported when the rows are read for their users.
    while top.count < searchedRows, let row = try? reader.nextRow() {
      top.append((row, reader))
      reader.forgetSeparator()
    }
    return top
  }

  private static func headerIndex(in top: [CSV.Row], options: UserList.Options) throws(CSV.ParseError) -> Int? {
    if let name = options.userColumn ?? options.groupsColumn {
      guard let index = top.firstIndex(where: { $0.column(named: name) != nil }) else {
        throw CSV.ParseError(problem: "it has no header with a column named \(name.quoted)")
      }
      return index
    }
    for (index, row) in top.enumerated() {
      let below = top.dropFirst(index + 1)
      // A title may be a word that could head a column, such as "Users".
      if row.filledCount == 1, below.first?.isPlainlyHeader == true { continue }
      let isHeader = row.isPlainlyHeader || row.hasEmailColumn(in: below)
      let doubtfulTitles = top[..<index].filter { !$0.readsAsTitle }
      guard let stray = doubtfulTitles.first else {
        if isHeader { return index }
        guard ColumnHeading(row[0]).namesUsers else { continue }
        // The row starts with a word such as `user`, which may also be a login in a list of full names.
        // A row above it that has fewer cells is taken for a title.
        if let phrase = top[..<index].last, phrase.mayNamePerson(above: row), phrase.filledCount >= row.filledCount {
          throw ambiguity(of: row, below: phrase)
        }
        return index
      }
      // Below what may be a user, it takes more to be a header: `user` may be a user, and `group` a group.
      guard isHeader, row.cells.contains(where: { ColumnHeading($0).namesUsers }) else { continue }
      let isPhrase = stray.filledCount == 1 || stray.cells.contains { $0.contains(" ") }
      if doubtfulTitles.count == 1, isPhrase || stray.filledCount < row.filledCount { return index }
      throw ambiguity(of: row, below: stray)
    }
    return nil
  }

  /// Returns the error for a row that may be a header, below one that may be a user.
  private static func ambiguity(of header: CSV.Row, below user: CSV.Row) -> CSV.ParseError {
    CSV.ParseError(
      problem: "line \(header.line) looks like a header, but line \(user.line) above it like a user; "
        + "name the column of logins with --user-column, or give --no-header if both are users")
  }

  /// Refuses screen tables, JSON, LDIF, and unknown headers and titles, whose words would otherwise get keys.
  private func refuseOtherFormats() throws(CSV.ParseError) {
    let rows = rows.filter { !$0.isComment }
    guard let first = rows.first else { return }
    if let rule = rows.prefix(2).first(where: { $0[0].hasPrefix("--") && $0[0].allSatisfy("-+| ".contains) }) {
      throw CSV.ParseError(
        problem: "line \(rule.line) underlines a table for the screen; export CSV, as Export-Csv does")
    }
    guard header == nil else { return }
    let headingsInOneCell = first[0].split(whereSeparator: "| ".contains).map { ColumnHeading(String($0)) }
    if ["[", "{", "dn:", "version: "].contains(where: first[0].hasPrefix)
      || headingsInOneCell.count(where: \.isKnown) > 1
    {
      throw CSV.ParseError(problem: "line \(first.line) is not CSV with commas, semicolons or tabs; export it as that")
    }
    if first.isUnknownHeader(of: rows.dropFirst()) || first.isTitle(of: rows.dropFirst()) {
      throw CSV.ParseError(
        problem: "line \(first.line) looks like a header or a title; "
          + "name the column of logins with --user-column, or give --no-header if the line is a user")
    }
  }
}

extension CSV.Row {
  var isComment: Bool { self[0].hasPrefix("#TYPE") || self[0].hasPrefix("# ") }

  /// Returns the index of the column with this name. Letter case and remarks such as `[Required]` don't count, unless
  /// they tell two columns apart.
  func column(named name: String) -> Int? {
    let word = ColumnHeading(name).word
    return cells.firstIndex(of: name) ?? cells.firstIndex { !word.isEmpty && ColumnHeading($0).word == word }
  }

  /// Whether its words alone show it to be a header.
  var isPlainlyHeader: Bool {
    let known = cells.map(ColumnHeading.init).filter(\.isKnown)
    return known.contains(where: \.isUnmistakable) || (known.count > 1 && known.contains(where: \.isDistinctive))
  }

  fileprivate var filledCount: Int { cells.count { !$0.isEmpty } }

  /// Whether its first cell is unlike a login, so that it can be skipped above a header.
  fileprivate var readsAsTitle: Bool { self[0].isEmpty || self[0].contains { " :#".contains($0) } }

  /// Whether it has a heading such as `Mail` with addresses below. Without them, that is the name of a group.
  fileprivate func hasEmailColumn(in rows: ArraySlice<CSV.Row>) -> Bool {
    cells.indices.contains { column in
      let heading = ColumnHeading(cells[column])
      return heading.namesUsers && heading.namesAddresses && rows.first?[column].contains("@") == true
    }
  }

  /// Whether it is a phrase above names without spaces.
  fileprivate func isTitle(of rows: ArraySlice<CSV.Row>) -> Bool {
    guard let next = rows.first, !rows.contains(where: { $0[0].contains(" ") }) else { return false }
    return self[0].contains(" ") && !mayNamePerson(above: next)
  }

  /// Whether it starts with two or three words, and has no mark of a title: a colon, a digit or an empty line after it.
  fileprivate func mayNamePerson(above next: CSV.Row) -> Bool {
    let hasMark = isComment || next.line > line + 1 || self[0].contains { $0 == ":" || $0.isNumber }
    return !hasMark && (2...3).contains(self[0].split(separator: " ").count)
  }

  /// Whether it has a capitalised word above a column of addresses or of truth values, as a header of unknown words does.
  fileprivate func isUnknownHeader(of rows: ArraySlice<CSV.Row>) -> Bool {
    let kinds: [(String) -> Bool] = [{ $0.contains("@") }, { ["true", "false"].contains($0.lowercased()) }]
    return !rows.isEmpty
      && cells.indices.contains { column in
        cells[column].first?.isUppercase == true
          && kinds.contains { isOfKind in !isOfKind(cells[column]) && rows.allSatisfy { isOfKind($0[column]) } }
      }
  }
}
