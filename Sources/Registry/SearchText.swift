/// What somebody has typed into a search box: a few words, which must all occur in a text, in any order and any letter
/// case.
package struct SearchText: Sendable {
  package static let wordLimit = 8
  package static let sizeLimit = 256
  /// The most letters beyond ASCII that one statement puts into lower case. Each further one matches any character.
  private static let foldedLetterLimit = 16

  /// The words, in lower case.
  package let words: [String]

  /// Returns nil for a text that is blank, beyond a limit, or has a control character, as no name has.
  package init?(_ text: String) {
    guard text.utf8.count <= Self.sizeLimit else { return nil }
    // A phone writes its owner's name with a curly apostrophe, and a keyboard has a straight one.
    words = text.split { $0.isWhitespace || "'’".contains($0) }.map { String($0).nameKey }
    let hasControl = words.contains { $0.unicodeScalars.contains { $0.properties.generalCategory == .control } }
    guard (1...Self.wordLimit).contains(words.count), !hasControl else { return nil }
  }

  package func matches(_ text: String) -> Bool {
    let bytes = text.utf8.allSatisfy { $0 < 0x80 } ? text.lowercased().utf8 : text.nameKey.utf8
    return words.allSatisfy { word in bytes.indices.contains { bytes[$0...].starts(with: word.utf8) } }
  }

  /// Returns the condition that an SQL expression has all the words, with the values of its parameters.
  ///
  /// SQL's `lower` knows only ASCII, so the words' other letters are replaced one by one. An expression that
  /// `isLowerCase` needs neither.
  func condition(on expression: String, isLowerCase: Bool = false) -> (sql: String, values: [SQLParameter]) {
    var letters: [Unicode.Scalar] = []
    for scalar in words.flatMap(\.unicodeScalars)
    where !isLowerCase && !scalar.isASCII && scalar.properties.changesWhenUppercased && !letters.contains(scalar) {
      letters.append(scalar)
    }
    let folded = letters.prefix(Self.foldedLetterLimit)
    let text = folded.reduce(isLowerCase ? expression : "lower(\(expression))") { sql, _ in "replace(\(sql), ?, ?)" }
    // The capital of a letter such as ß is two letters, and is left alone.
    let replacements = folded.flatMap { letter in
      let capital = letter.properties.uppercaseMapping
      return [SQLParameter(capital.unicodeScalars.count == 1 ? capital : String(letter)), SQLParameter(String(letter))]
    }
    let unfolded = Set(letters.dropFirst(Self.foldedLetterLimit))
    let patterns = words.map { word in
      let parts = word.unicodeScalars.map { scalar in
        unfolded.contains(scalar) ? "_" : ("%_!".unicodeScalars.contains(scalar) ? "!" : "") + String(scalar)
      }
      return SQLParameter("%\(parts.joined())%")
    }
    return (
      words.map { _ in "\(text) LIKE ? ESCAPE '!'" }.joined(separator: " AND "),
      patterns.flatMap { replacements + [$0] }
    )
  }
}
