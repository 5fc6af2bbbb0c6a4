import SallyportPolicy

// SQL's `lower` knows only ASCII, in SQLite and under PostgreSQL's "C" collation alike. So a statement finds the rows that
// may match a name, and `CaselessName` has the last word.

extension CaselessName {
  /// Far more than any stored name has, and less than SQLite allows a pattern.
  private static let longestPattern = 2048

  /// For `lower(column) LIKE pattern ESCAPE '!'`. Whatever is not ASCII becomes a wildcard.
  var likePattern: String {
    var pattern = ""
    var endsInWildcard = false
    for character in text.prefix(Self.longestPattern) {
      if character.isASCII {
        pattern += ("%_!".contains(character) ? "!" : "") + character.lowercased()
      } else if !endsInWildcard {
        pattern += "%"
      }
      endsInWildcard = !character.isASCII
    }
    return pattern
  }
}

extension Database {
  /// The ways in which a table spells the name.
  func spellings(of name: CaselessName, in table: String, column: String = "user_name") throws(RegistryError)
    -> [String]
  {
    try query(
      "SELECT DISTINCT \(column) FROM \(table) WHERE lower(\(column)) LIKE ? ESCAPE '!'", [Value(name.likePattern)]
    ) { $0.text(0) }.filter(name.matches)
  }

  /// One page of a table's rows for a user in any letter case, or for everybody.
  /// - Parameter rows: Gives the page for one spelling, or for everybody if that is nil.
  func page<Row>(
    _ page: PageRequest, of table: String, for user: String?, id: (Row) -> String,
    rows: (String?) throws(RegistryError) -> [Row]
  ) throws(RegistryError) -> [Row] {
    guard let user else { return try rows(nil) }
    let found = try spellings(of: CaselessName(user), in: table).map(rows).joined()
    return Array(found.sorted { id($0) < id($1) }.prefix(page.limit))
  }
}

extension RegistryTransaction {
  /// The ways in which devices and access keys spell the user's name.
  package func spellings(of user: String) throws(RegistryError) -> [String] {
    let name = CaselessName(user)
    let ofDevices = try database.spellings(of: name, in: "devices")
    return ofDevices + (try database.spellings(of: name, in: "access_keys").filter { !ofDevices.contains($0) })
  }
}
