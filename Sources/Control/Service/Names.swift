extension String {
  /// What a certificate's subject can hold.
  private static let longestName = 256

  /// The name of a user, group or app, without the spaces that typing or a spreadsheet leaves at its ends.
  func name(of what: String) throws(LocalRequestError) -> String {
    let name = String(drop(while: \.isWhitespace).reversed().drop(while: \.isWhitespace).reversed())
    guard !name.isEmpty, name.utf8.count <= Self.longestName,
      !name.unicodeScalars.contains(where: {
        [.control, .lineSeparator, .paragraphSeparator].contains($0.properties.generalCategory)
      })
    else {
      throw LocalRequestError(400, "The \(what) must have 1 to \(Self.longestName) bytes and no control character.")
    }
    return name
  }

  /// Text that can stand in a field of a response as it is.
  func printable(_ what: String, upTo limit: Int) throws(LocalRequestError) -> String {
    guard utf8.count <= limit, utf8.allSatisfy({ (0x20...0x7E).contains($0) }) else {
      throw LocalRequestError(400, "The \(what) must be printable ASCII, at most \(limit) characters.")
    }
    return self
  }
}

extension [String] {
  private static let mostGroups = 1024

  func groupNames() throws(LocalRequestError) -> [String] {
    guard count <= Self.mostGroups else {
      throw LocalRequestError(400, "A user may have at most \(Self.mostGroups) groups.")
    }
    return Set(try map { group throws(LocalRequestError) in try group.name(of: "group") }).sorted()
  }
}
