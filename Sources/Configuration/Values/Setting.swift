/// A value in the configuration, with the name and line that a message about it gives.
struct Setting {
  /// The keys that lead to it, as in `tls.key`; empty for the document.
  let name: String
  let line: Int
  let content: YAMLNode.Content

  var isEmpty: Bool { if case .null = content { true } else { false } }

  func fault(_ problem: String, fix: String) -> Fault {
    Fault(line: line, problem: name.isEmpty ? problem : "\(name): \(problem)", fix: fix)
  }

  /// Says that this value is not `expected`.
  func invalid(_ expected: String, fix: String) -> Fault {
    let found =
      switch content {
      case .null: "an empty value"
      case .scalar(let text): text.excerpt
      case .sequence: "a list"
      case .mapping: "a `key: value` pair"
      }
    return fault("\(found) is not \(expected)", fix: fix)
  }

  /// One value may stand where a list is taken.
  var items: [Setting] {
    switch content {
    case .null: []
    case .sequence(let nodes): nodes.map { Setting(name: name, line: $0.line, content: $0.content) }
    case .scalar, .mapping: [self]
    }
  }

  /// For a list whose absence means a default, so that an empty one could be meant either way.
  func nonEmptyItems() throws(Fault) -> [Setting] {
    let items = items
    guard !items.isEmpty else { throw fault("the list is empty", fix: "add an entry, or remove the key") }
    return items
  }

  /// The entries of a mapping whose keys are the operator's own.
  func entries() throws(Fault) -> [(key: String, value: Setting)] {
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
