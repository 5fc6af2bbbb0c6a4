import SallyportPolicy
import SallyportWire

/// Turns the text of a JSON Schema into rules. It refuses a keyword that it would not enforce.
struct SchemaReader {
  private static let subschemaLimit = 10_000
  /// The keywords that demand something, in the order in which they are checked. An unknown key comes before a missing
  /// one, since it may be that one misspelt.
  private static let keywords: [String] =
    ["type", "enum", "const"] + SchemaBound.keywords.keys.sorted() + [
      "pattern", "uniqueItems", "items", "properties", "additionalProperties", "required", "$ref", "allOf", "anyOf",
      "oneOf", "not", "$defs", "definitions",
    ]
  /// The keywords that only describe. So do those that start with `x-`, and `$id` at the root.
  private static let annotations: Set<String> = [
    "$schema", "$comment", "title", "description", "default", "examples", "deprecated", "readOnly", "writeOnly",
    "format", "contentEncoding", "contentMediaType",
  ]

  /// Whether the text is JSON. In YAML, a value of `enum` or `const` gets its type as an app's setting does.
  private let isJSON: Bool
  private var subschemas: [SchemaPointer: [SchemaRule]] = [:]
  private var references: [(target: SchemaPointer, setting: Setting)] = []

  private init(isJSON: Bool) {
    self.isJSON = isJSON
  }

  static func subschemas(in root: Setting, isJSON: Bool) throws(Diagnostic) -> [SchemaPointer: [SchemaRule]] {
    var reader = SchemaReader(isJSON: isJSON)
    _ = try reader.read(root, at: [])
    if let broken = reader.references.first(where: { reader.subschemas[$0.target] == nil }) {
      let known = reader.subschemas.keys.filter { $0.count == 2 }.map { "#/\($0[0])/\($0[1].printable)" }.sorted()
      throw broken.setting.invalid(
        "a part of this schema", fix: SpellingHint.briefAdvice(for: try broken.setting.text(), among: known + ["#"]))
    }
    return reader.subschemas
  }

  /// Reads a subschema and all within it, and returns its pointer.
  private mutating func read(_ schema: Setting, at pointer: SchemaPointer) throws(Diagnostic) -> SchemaPointer {
    guard subschemas.count < Self.subschemaLimit else {
      throw schema.diagnostic(
        "the schema has more than \(Self.subschemaLimit) parts", fix: "put what is repeated in `$defs`, and use `$ref`")
    }
    switch schema.content {
    case .scalar(let text) where Bool(text.lowercased()) != nil:
      subschemas[pointer] = try schema.flag() ? [] : [.nothing]
    case .mapping(let entries):
      try Self.checkKeywords(of: schema, isRoot: pointer.isEmpty)
      var rules: [SchemaRule] = []
      for keyword in Self.keywords {
        guard let entry = entries.first(where: { $0.key == keyword }) else { continue }
        if let rule = try rule(for: entry, of: schema, at: pointer) { rules.append(rule) }
      }
      subschemas[pointer] = rules
    default:
      throw schema.invalid("a schema", fix: "write its keywords, as in `{type: string}`, or `{}` for any value")
    }
    return pointer
  }

  private static func checkKeywords(of schema: Setting, isRoot: Bool) throws(Diagnostic) {
    for (key, value) in try schema.entries() {
      // Below the root, `$id` would change what a `$ref` means.
      let isAnnotation = annotations.contains(key) || key.hasPrefix("x-") || (key == "$id" && isRoot)
      guard !isAnnotation, !keywords.contains(key) else { continue }
      let hint = SpellingHint.advice(for: key, among: keywords + annotations.sorted())
      throw Diagnostic(
        line: value.line,
        problem: "the keyword \(key.excerpt)\(schema.name.isEmpty ? "" : " in \(schema.name)") is not supported",
        fix: hint)
    }
  }

  /// Returns a keyword's rule, or nil if it demands nothing by itself.
  private mutating func rule(for entry: YAMLNode.Entry, of schema: Setting, at parent: SchemaPointer)
    throws(Diagnostic) -> SchemaRule?
  {
    let setting = schema.child(entry.key, line: entry.line, content: entry.value.content)
    let pointer = parent + [entry.key]
    switch entry.key {
    case "type": return .types(try Self.types(in: setting))
    case "enum": return .values(try Self.list(in: setting).map(canonicalJSON))
    case "const": return .values([canonicalJSON(of: entry.value)])
    case "pattern": return .pattern(try SchemaPattern(setting: setting))
    case "uniqueItems": return try setting.flag() ? .uniqueItems : nil
    case "items": return .items(try read(setting, at: pointer))
    case "required": return .required(try Self.requiredKeys(in: setting))
    case "$ref": return .all([try reference(in: setting)])
    case "allOf": return .all(try readList(setting, at: pointer))
    case "anyOf": return .any(try readList(setting, at: pointer))
    case "oneOf": return .one(try readList(setting, at: pointer))
    case "not": return .not(try read(setting, at: pointer))
    case "properties":
      let hasOthers = try schema.entries().contains { $0.key == "additionalProperties" }
      return .properties(
        try readNamed(setting, at: pointer), others: hasOthers ? parent + ["additionalProperties"] : nil)
    case "additionalProperties":
      let others = try read(setting, at: pointer)
      return try schema.entries().contains { $0.key == "properties" } ? nil : .properties([:], others: others)
    case "$defs", "definitions":
      _ = try readNamed(setting, at: pointer)
      return nil
    default:
      guard let (quantity, relation) = SchemaBound.keywords[entry.key] else { return nil }
      return .bound(
        SchemaBound(quantity: quantity, relation: relation, limit: try Self.limit(in: setting, on: quantity)))
    }
  }

  private mutating func readList(_ list: Setting, at pointer: SchemaPointer) throws(Diagnostic) -> [SchemaPointer] {
    var pointers: [SchemaPointer] = []
    for (index, item) in try list.nonEmptyItems().enumerated() {
      pointers.append(try read(item, at: pointer + ["\(index)"]))
    }
    return pointers
  }

  private mutating func readNamed(_ mapping: Setting, at pointer: SchemaPointer) throws(Diagnostic)
    -> [String: SchemaPointer]
  {
    var pointers: [String: SchemaPointer] = [:]
    for (key, value) in try mapping.entries() {
      pointers[key] = try read(
        mapping.child(key.printable, line: value.line, content: value.content), at: pointer + [key])
    }
    return pointers
  }

  /// Reads a JSON Pointer in a URI's fragment (RFC 6901, section 6). Its target is looked up when all has been read.
  private mutating func reference(in setting: Setting) throws(Diagnostic) -> SchemaPointer {
    guard case .scalar(let text) = setting.content, text == "#" || text.hasPrefix("#/") else {
      throw setting.invalid(
        "a reference within this schema", fix: ##"write one in quotes, as in "#/$defs/port"; no other file is read"##)
    }
    let fragment = String(decoding: ArraySlice(text.utf8).percentDecoded, as: UTF8.self)
    let target = fragment.split(separator: "/", omittingEmptySubsequences: false).dropFirst()
      .map { String($0).replacing("~1", with: "/").replacing("~0", with: "~") }
    references.append((target, setting))
    return target
  }

  private func canonicalJSON(of node: YAMLNode) -> String {
    AppSetting(node, keepingSpelling: !isJSON).canonicalJSON
  }

  private static func list(in setting: Setting) throws(Diagnostic) -> [YAMLNode] {
    guard case .sequence(let nodes) = setting.content, !nodes.isEmpty else {
      throw setting.diagnostic("it takes a list of values", fix: "write at least one, as in `[low, high]`")
    }
    return nodes
  }

  private static func requiredKeys(in setting: Setting) throws(Diagnostic) -> [String] {
    guard case .sequence = setting.content else {
      throw setting.invalid("a list of keys", fix: "write it beside `properties`, as in `required: [server]`")
    }
    return try setting.texts()
  }

  private static func types(in setting: Setting) throws(Diagnostic) -> [JSONType] {
    try setting.nonEmptyItems().map { item throws(Diagnostic) in
      // YAML reads the name `null` as an empty value.
      let name = item.isEmpty ? "null" : try item.text()
      guard let type = JSONType(rawValue: name) else {
        throw item.invalid("a type", fix: SpellingHint.advice(for: name, among: JSONType.allCases.map(\.rawValue)))
      }
      return type
    }
  }

  private static func limit(in setting: Setting, on quantity: SchemaBound.Quantity) throws(Diagnostic) -> AppSetting {
    guard let limit = AppSetting(number: try setting.text()) else {
      throw setting.invalid("a number", fix: "write the limit, as in 10")
    }
    guard quantity == .number || (JSONType.integer.includes(limit) && !limit.isLess(than: .integer(0))) else {
      throw setting.invalid("a count", fix: "write a whole number from 0")
    }
    return limit
  }
}
