import SallyportPolicy

// SQL's `lower` knows only ASCII, in SQLite and under PostgreSQL's "C" collation alike. So a statement finds the rows
// that may match a name, and `CaselessName` makes the final comparison.

extension CaselessName {
  /// The longest pattern: far more than any stored name has, and less than SQLite allows a pattern.
  private static let maxPatternLength = 2048

  /// The name as a pattern for `lower(column) LIKE pattern ESCAPE '!'`. Whatever is not ASCII becomes a wildcard.
  var likePattern: String {
    var pattern = ""
    var endsInWildcard = false
    for character in text.prefix(Self.maxPatternLength) {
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
  /// Returns the variants of a name, in any letter case, that a table holds.
  func caseVariants(of name: CaselessName, in table: String, column: String = "user_name") throws(RegistryError)
    -> [String]
  {
    try query(
      "SELECT DISTINCT \(column) FROM \(table) WHERE lower(\(column)) LIKE ? ESCAPE '!'",
      [SQLParameter(name.likePattern)]
    ) { $0.text(0) }.filter(name.matches)
  }

  /// Returns one page of a table's rows for a user in any letter case, or for everybody.
  /// - Parameter rows: Returns the page for one variant of the name, or for everybody if that is nil.
  func page<Item>(
    _ page: PageRequest, of table: String, for user: String?, id: (Item) -> String,
    rows: (String?) throws(RegistryError) -> [Item]
  ) throws(RegistryError) -> [Item] {
    guard let user else { return try rows(nil) }
    let found = try caseVariants(of: CaselessName(user), in: table).map(rows).joined()
    return Array(found.sorted { id($0) < id($1) }.prefix(page.limit))
  }
}

extension RegistryTransaction {
  /// Returns the variants of a user's name, in any letter case, that devices and access keys have.
  package func caseVariants(of user: String) throws(RegistryError) -> [String] {
    let name = CaselessName(user)
    let ofDevices = try database.caseVariants(of: name, in: "devices")
    return ofDevices + (try database.caseVariants(of: name, in: "access_keys").filter { !ofDevices.contains($0) })
  }
}
