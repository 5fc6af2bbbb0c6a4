/// A configuration as text, in which a command can replace whole sections and leave the rest as it is written.
package struct ConfigurationText {
  private let lines: [String]
  private let sections: [YAMLNode.Entry]

  /// Reads a file, but none that it names. This blocks.
  package init(path: String) throws(ConfigurationError) {
    let bytes: [UInt8]
    do { bytes = try LoadContext(path: path).configurationText() } catch {
      throw ConfigurationError(file: path, diagnostic: error)
    }
    try self.init(String(decoding: bytes, as: UTF8.self), path: path)
  }

  package init(_ text: String, path: String) throws(ConfigurationError) {
    do { sections = try Self.sections(in: text) } catch { throw ConfigurationError(file: path, diagnostic: error) }
    lines = text.lines.map(String.init)
  }

  /// Returns the items of a section that is a list, each as YAML on one line.
  package func items(of key: String) -> [String] {
    guard let node = sections.first(where: { $0.key == key })?.value else { return [] }
    switch node.content {
    case .null: return []
    case .sequence(let items): return items.map(\.oneLine)
    case .scalar, .mapping: return [node.oneLine]
    }
  }

  /// Returns the keys of the mapping to which `path` leads, each with its value as YAML on one line.
  package func entries(of path: String...) -> [(String, String)] {
    let entries = path.reduce(sections) { entries, key in
      if case .mapping(let inner) = entries.first(where: { $0.key == key })?.value.content { inner } else { [] }
    }
    return entries.map { ($0.key, $0.value.oneLine) }
  }

  /// Returns the text without these sections, and with `replacement` where the first of the keys was.
  ///
  /// Where cutting lines out would change another section, as in JSON or with an anchor, all are written anew.
  package func replacing(_ keys: [String], with replacement: [String]) -> String {
    let kept = Self.lines(of: sections, without: keys)
    var edited = lines.map { [$0] }
    let starts = sections.map { $0.line - 1 }.filter(lines.indices.contains)
    for section in sections where keys.contains(section.key) && lines.indices.contains(section.line - 1) {
      let start = section.line - 1
      let next = starts.filter { $0 > start }.min() ?? lines.count
      // Comments at the margin are about the section that follows.
      let last = (start..<next).last { !lines[$0].isEmpty && !lines[$0].hasPrefix("#") } ?? start
      for index in start...last { edited[index] = [] }
      if section.key == keys.first { edited[start] = replacement }
    }
    if !sections.contains(where: { $0.key == keys.first }) { edited.append(replacement) }
    let text = String(edited.joined().joined(separator: "\n").trimmed)
    let rewritten = (kept + replacement).joined(separator: "\n")
    let readings = [text, rewritten].map {
      (try? Self.sections(in: $0)).map { Self.lines(of: $0, without: []).sorted() }
    }
    return readings[0] == readings[1] ? text : rewritten
  }

  private static func lines(of sections: [YAMLNode.Entry], without keys: [String]) -> [String] {
    sections.filter { !keys.contains($0.key) }.map { "\($0.key.quoted): \($0.value.oneLine)" }
  }

  private static func sections(in text: String) throws(Diagnostic) -> [YAMLNode.Entry] {
    let document = try YAMLComposer.document(in: Array(text.utf8))
    guard case .mapping(let entries) = document.content else {
      throw Setting(document: document).invalid("a set of keys", fix: "name a file that `sallyport init` has written")
    }
    return entries
  }
}

extension YAMLNode {
  /// The node in flow style. A scalar stays without quotes where that may give it a type, as in an app's settings.
  fileprivate var oneLine: String {
    switch content {
    case .null: "null"
    case .scalar(let text):
      !isQuoted && Self.isSafeWithoutQuotes(text) ? text : text.quoted
    case .sequence(let items): "[\(items.map(\.oneLine).joined(separator: ", "))]"
    case .mapping(let entries): "{\(entries.map { "\($0.key.quoted): \($0.value.oneLine)" }.joined(separator: ", "))}"
    }
  }

  private static func isSafeWithoutQuotes(_ text: String) -> Bool {
    Double(text) != nil || ["true", "false"].contains(text.lowercased())
  }
}
