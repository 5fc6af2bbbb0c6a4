extension Setting {
  /// Exactly as written, and never empty.
  func text() throws(Fault) -> String {
    switch content {
    case .scalar(let text) where !text.isEmpty: return text
    case .null, .scalar: throw fault("a value is empty", fix: "write one, or remove the entry")
    case .sequence, .mapping:
      throw invalid("a single value", fix: "write one value, in quotes if it holds brackets or a colon and a space")
    }
  }

  func texts() throws(Fault) -> [String] {
    try items.map { item throws(Fault) in try item.text() }
  }

  /// A word of ours, whose letter case doesn't matter.
  func keyword() throws(Fault) -> String {
    try text().lowercased()
  }

  func keyword(among known: [String]) throws(Fault) -> String {
    let word = try keyword()
    guard known.contains(word) else { throw invalid("a known value", fix: Spelling.advice(for: word, among: known)) }
    return word
  }

  func flag() throws(Fault) -> Bool {
    switch try keyword() {
    case "true", "yes", "on": return true
    case "false", "no", "off": return false
    default: throw invalid("a switch", fix: "write true or false")
    }
  }
}
