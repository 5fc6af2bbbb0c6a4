/// Collects the entries of one mapping.
struct YAMLMapping {
  private var written: [YAMLNode.Entry] = []
  private var merged: [YAMLNode.Entry] = []
  private var lines: [String: Int] = [:]

  /// A written key wins over a merged one, and an earlier merge over a later one.
  var entries: [YAMLNode.Entry] { merged.isEmpty ? written : (written + merged).uniqued(by: \.key) }

  mutating func add(_ value: YAMLNode, for key: YAMLNode) throws(Fault) {
    guard case .scalar(let name) = key.content else {
      throw Fault(line: key.line, problem: "this key is not text", fix: "write it as a word, or put it in quotes")
    }
    if let first = lines.updateValue(key.line, forKey: name) {
      throw Fault(
        line: key.line, problem: "the key \(name.excerpt) is repeated from line \(first)",
        fix: "keep one of the two, or start a new list entry with a dash")
    }
    written.append(YAMLNode.Entry(key: name, line: key.line, value: value))
  }

  /// Takes the value of a `<<` key.
  mutating func merge(_ source: YAMLNode) throws(Fault) {
    switch source.content {
    case .mapping(let entries):
      merged += entries
    case .sequence(let sources):
      for source in sources { try merge(source) }
    case .null, .scalar:
      throw Fault(line: source.line, problem: "<< has no keys to merge", fix: "give it an alias, as in `<<: *defaults`")
    }
  }
}
