/// A builder for the entries of one mapping.
struct YAMLMapping {
  /// The number of keys that are searched linearly for a repeat. Nearly all mappings are smaller, and searching one
  /// costs less than hashing its keys.
  private static let linearSearchLimit = 16

  private var written: [YAMLNode.Entry] = []
  private var merged: [YAMLNode.Entry] = []
  /// The line of each written key beyond those that are searched linearly.
  private var lines: [String: Int] = [:]

  /// All entries. A written key wins over a merged one, and an earlier merge over a later one.
  var entries: [YAMLNode.Entry] { merged.isEmpty ? written : (written + merged).uniqued(by: \.key) }

  mutating func add(_ value: YAMLNode, for key: YAMLNode) throws(Diagnostic) {
    guard case .scalar(let name) = key.content else {
      throw Diagnostic(line: key.line, problem: "this key is not text", fix: "write it as a word, or put it in quotes")
    }
    if let first = written.prefix(Self.linearSearchLimit).first(where: { $0.key == name })?.line ?? lines[name] {
      throw Diagnostic(
        line: key.line, problem: "the key \(name.excerpt) is repeated from line \(first)",
        fix: "keep one of the two, or start a new list entry with a dash")
    }
    if written.isEmpty { written.reserveCapacity(4) }
    if written.count >= Self.linearSearchLimit { lines[name] = key.line }
    written.append(YAMLNode.Entry(key: name, line: key.line, value: value))
  }

  /// Merges the value of a `<<` key.
  mutating func merge(_ source: YAMLNode) throws(Diagnostic) {
    switch source.content {
    case .mapping(let entries):
      merged += entries
    case .sequence(let sources):
      for source in sources { try merge(source) }
    case .null, .scalar:
      throw Diagnostic(
        line: source.line, problem: "<< has no keys to merge", fix: "give it an alias, as in `<<: *defaults`")
    }
  }
}
