extension Setting {
  /// Returns a scalar exactly as written, and throws if it is empty.
  func text() throws(Diagnostic) -> String {
    switch content {
    case .scalar(let text) where !text.isEmpty: return text
    case .null, .scalar: throw diagnostic("a value is empty", fix: "write one, or remove the entry")
    case .sequence, .mapping:
      throw invalid("a single value", fix: "write one value, in quotes if it holds brackets or a colon and a space")
    }
  }

  func texts() throws(Diagnostic) -> [String] {
    try items.map { item throws(Diagnostic) in try item.text() }
  }

  /// Returns a scalar in lower case, for a keyword, whose letter case doesn't matter.
  func keyword() throws(Diagnostic) -> String {
    try text().lowercased()
  }

  func keyword(among known: [String]) throws(Diagnostic) -> String {
    let word = try keyword()
    guard known.contains(word) else {
      throw invalid("a known value", fix: SpellingHint.advice(for: word, among: known))
    }
    return word
  }

  func flag() throws(Diagnostic) -> Bool {
    switch try keyword() {
    case "true", "yes", "on": return true
    case "false", "no", "off": return false
    default: throw invalid("a switch", fix: "write true or false")
    }
  }
}
