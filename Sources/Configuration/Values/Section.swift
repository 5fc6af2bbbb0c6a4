/// A mapping whose keys are all known.
struct Section {
  let setting: Setting
  fileprivate let entries: [(key: String, value: Setting)]

  /// A key without a value counts as absent.
  subscript(key: String) -> Setting? {
    entries.first { $0.key == key && !$0.value.isEmpty }?.value
  }

  /// The value as written, even an empty one.
  func written(_ key: String) -> Setting? {
    entries.first { $0.key == key }?.value
  }

  /// An absent key reads as an empty list or section.
  func optional(_ key: String) -> Setting {
    written(key) ?? setting.child(key, line: setting.line, content: .null)
  }

  func required(_ key: String, example: String) throws(Fault) -> Setting {
    guard let value = self[key] else { throw missing(key, example: example) }
    return value
  }

  func missing(_ key: String, example: String) -> Fault {
    written(key)?.fault("the value is missing", fix: "write one, as in `\(key): \(example)`")
      ?? setting.fault("the key \(key.quoted) is missing", fix: "add it, as in `\(key): \(example)`")
  }
}

extension Setting {
  /// - Parameters:
  ///   - keys: Those that may occur.
  ///   - unsupported: Those that this version can't honour, and so must not pass over.
  func section(keys: [String], unsupported: [String] = []) throws(Fault) -> Section {
    let entries = try entries()
    for (key, value) in entries where !keys.contains(key) {
      guard unsupported.contains(key) else {
        throw Fault(
          line: value.line, problem: "unknown key \(key.excerpt)" + (name.isEmpty ? "" : " in \(name)"),
          fix: Spelling.advice(for: key, among: keys))
      }
      guard value.isEmpty else { throw value.fault("this key is not supported by this version", fix: "remove it") }
    }
    return Section(setting: self, entries: entries)
  }
}
