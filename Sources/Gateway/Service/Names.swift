extension String {
  /// What a certificate's subject can hold.
  private static let longestName: Int = 256

  /// The name of a user, group or app, without the spaces that typing or a spreadsheet leaves at its ends.
  func name(of what: String) throws(CallError) -> String {
    let name = String(drop(while: \.isWhitespace).reversed().drop(while: \.isWhitespace).reversed())
    guard !name.isEmpty, name.utf8.count <= Self.longestName,
      !name.unicodeScalars.contains(where: {
        [.control, .lineSeparator, .paragraphSeparator].contains($0.properties.generalCategory)
      })
    else { throw CallError(400, "The \(what) must have 1 to \(Self.longestName) bytes and no control character.") }
    return name
  }

  /// Text that can stand in a field of a response as it is.
  func printable(_ what: String, upTo limit: Int) throws(CallError) -> String {
    guard utf8.count <= limit, utf8.allSatisfy({ (0x20...0x7E).contains($0) }) else {
      throw CallError(400, "The \(what) must be printable ASCII, at most \(limit) characters.")
    }
    return self
  }
}

extension [String] {
  private static let mostGroups: Int = 1024

  func groupNames() throws(CallError) -> [String] {
    guard count <= Self.mostGroups else { throw CallError(400, "A user may have at most \(Self.mostGroups) groups.") }
    return Set(try map { group throws(CallError) in try group.name(of: "group") }).sorted()
  }
}
