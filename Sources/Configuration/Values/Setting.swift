/// A value in the configuration, with the name and line that a message about it gives.
struct Setting {
  /// The keys that lead to it, as in `tls.key`; empty for the document.
  let name: String
  let line: Int
  let content: YAMLNode.Content

  var isEmpty: Bool { if case .null = content { true } else { false } }

  func diagnostic(_ problem: String, fix: String) -> Diagnostic {
    Diagnostic(line: line, problem: name.isEmpty ? problem : "\(name): \(problem)", fix: fix)
  }

  /// Returns a diagnostic which says that this value is not `expected`.
  func invalid(_ expected: String, fix: String) -> Diagnostic {
    let found =
      switch content {
      case .null: "an empty value"
      case .scalar(let text): text.excerpt
      case .sequence: "a list"
      case .mapping: "a `key: value` pair"
      }
    return diagnostic("\(found) is not \(expected)", fix: fix)
  }

  /// The items of a list. A single value counts as a list of one.
  var items: [Setting] {
    switch content {
    case .null: []
    case .sequence(let nodes): nodes.map { Setting(name: name, line: $0.line, content: $0.content) }
    case .scalar, .mapping: [self]
    }
  }

  /// Returns the items, and throws if there are none. It is for a list whose absence means a default, where an empty
  /// one would be ambiguous.
  func nonEmptyItems() throws(Diagnostic) -> [Setting] {
    let items = items
    guard !items.isEmpty else { throw diagnostic("the list is empty", fix: "add an entry, or remove the key") }
    return items
  }

  /// Returns the entries of a mapping whose keys are the operator's own.
  func entries() throws(Diagnostic) -> [(key: String, value: Setting)] {
    switch content {
    case .null: return []
    case .mapping(let entries): return entries.map { ($0.key, child($0.key, line: $0.line, content: $0.value.content)) }
    case .scalar, .sequence:
      throw invalid("a set of keys", fix: "write `key: value` lines, with a space after the colon and no dash")
    }
  }

  func child(_ key: String, line: Int, content: YAMLNode.Content) -> Setting {
    Setting(name: name.isEmpty ? key : "\(name).\(key)", line: line, content: content)
  }
}

extension Setting {
  init(document: YAMLNode) {
    self.init(name: "", line: document.line, content: document.content)
  }
}
