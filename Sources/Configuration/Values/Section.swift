/// A mapping whose keys are all known.
struct Section {
  let setting: Setting
  fileprivate let entries: [(key: String, value: Setting)]

  /// The value of a key. A key without a value counts as absent.
  subscript(key: String) -> Setting? {
    entries.first { $0.key == key && !$0.value.isEmpty }?.value
  }

  /// Returns the value as written, even an empty one.
  func written(_ key: String) -> Setting? {
    entries.first { $0.key == key }?.value
  }

  /// Returns the value of an optional key. An absent key reads as an empty list or section.
  func optional(_ key: String) -> Setting {
    written(key) ?? setting.child(key, line: setting.line, content: .null)
  }

  func required(_ key: String, example: String) throws(Diagnostic) -> Setting {
    guard let value = self[key] else { throw missing(key, example: example) }
    return value
  }

  func missing(_ key: String, example: String) -> Diagnostic {
    written(key)?.diagnostic("the value is missing", fix: "write one, as in `\(key): \(example)`")
      ?? setting.diagnostic("the key \(key.quoted) is missing", fix: "add it, as in `\(key): \(example)`")
  }
}

extension Setting {
  func section(keys: [String]) throws(Diagnostic) -> Section {
    let entries = try entries()
    if let (key, value) = entries.first(where: { !keys.contains($0.key) }) {
      throw Diagnostic(
        line: value.line, problem: "unknown key \(key.excerpt)" + (name.isEmpty ? "" : " in \(name)"),
        fix: SpellingHint.advice(for: key, among: keys))
    }
    return Section(setting: self, entries: entries)
  }
}
