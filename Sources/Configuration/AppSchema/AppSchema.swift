import SallyportPolicy

/// The JSON Schema of an app's settings. docs/app-settings.md lists the keywords that it may use.
struct AppSchema {
  /// The rules of each subschema by its JSON Pointer, in the order in which they are checked.
  let subschemas: [SchemaPointer: [SchemaRule]]

  /// Reads `apps[].schema`, which is a schema or the path of a file that holds one.
  init(setting: Setting, in context: LoadContext) throws(Diagnostic) {
    guard case .scalar = setting.content else {
      subschemas = try SchemaReader.subschemas(in: setting, isJSON: false)
      return
    }
    let path = try context.path(namedBy: setting)
    let text = try context.contents(ofFileNamedBy: setting)
    let isJSON = path.lowercased().hasSuffix(".json")
    do {
      let document = Setting(document: try YAMLComposer.document(in: isJSON ? Self.joiningSurrogates(in: text) : text))
      subschemas = try SchemaReader.subschemas(in: document, isJSON: isJSON)
    } catch {
      throw Diagnostic(file: path, line: error.line, problem: error.problem, fix: error.fix)
    }
  }

  /// Throws the first way in which settings differ from the schema.
  /// - Parameters:
  ///   - value: The settings as an app gets them.
  ///   - source: Where they are written, or the override that was merged into them.
  func check(_ value: AppSetting, writtenIn source: Setting) throws(Diagnostic) {
    var validator = SchemaValidator(schema: self)
    let violation: SchemaViolation?
    do { violation = try validator.violation(of: [], by: value) } catch {
      throw source.diagnostic(error.problem, fix: error.fix)
    }
    guard let violation else { return }
    throw violation.path.reduce(source) { $0.part(at: $1) }.diagnostic(violation.problem, fix: violation.fix)
  }

  /// Rewrites each escaped surrogate pair, which is how many programs write an emoji in JSON, as YAML's one escape.
  private static func joiningSurrogates(in json: [UInt8]) -> [UInt8] {
    guard let text = String(validating: json, as: UTF8.self) else { return json }
    // An escaped backslash is matched too, so that its second half starts no escape.
    let escapes = /\\\\|\\u([dD][89abAB][0-9a-fA-F]{2})\\u([dD][c-fC-F][0-9a-fA-F]{2})/
    let rewritten = text.replacing(escapes) { match in
      let units = [match.1, match.2].compactMap { $0.flatMap { UInt16($0, radix: 16) } }
      guard let scalar = String(decoding: units, as: UTF16.self).unicodeScalars.first else { return String(match.0) }
      return "\\U" + String(UInt64(scalar.value) + 0x1_0000_0000, radix: 16).dropFirst()
    }
    return Array(rewritten.utf8)
  }
}

/// The keys and indices that lead from a schema's root to one of its subschemas.
typealias SchemaPointer = [String]

/// What one keyword of a schema demands, or a few that work together.
enum SchemaRule {
  /// The schema `false`, which no value fits.
  case nothing
  case types([JSONType])
  /// `enum` or `const`, with each value as `AppSetting.canonicalJSON`.
  case values([String])
  case bound(SchemaBound)
  case pattern(SchemaPattern)
  case uniqueItems
  case items(SchemaPointer)
  /// `properties` and `additionalProperties`.
  case properties([String: SchemaPointer], others: SchemaPointer?)
  case required([String])
  /// `allOf` or `$ref`.
  case all([SchemaPointer])
  case any([SchemaPointer])
  case one([SchemaPointer])
  case not(SchemaPointer)
}

/// A limit on a number, or on the size of a text, a list or a mapping.
struct SchemaBound {
  enum Quantity {
    case number, characters, items, keys
  }

  enum Relation: String {
    case atLeast = "at least"
    case atMost = "at most"
    case moreThan = "more than"
    case lessThan = "less than"
  }

  static let keywords: [String: (quantity: Quantity, relation: Relation)] = [
    "minimum": (.number, .atLeast), "maximum": (.number, .atMost),
    "exclusiveMinimum": (.number, .moreThan), "exclusiveMaximum": (.number, .lessThan),
    "minLength": (.characters, .atLeast), "maxLength": (.characters, .atMost),
    "minItems": (.items, .atLeast), "maxItems": (.items, .atMost),
    "minProperties": (.keys, .atLeast), "maxProperties": (.keys, .atMost),
  ]

  let quantity: Quantity
  let relation: Relation
  /// An integer or a number.
  let limit: AppSetting

  /// Returns the value's number or size, or nil if the bound is not about values of its type.
  func measure(_ value: AppSetting) -> AppSetting? {
    switch (quantity, value) {
    case (.number, .integer), (.number, .number): value
    case (.characters, .text(let text)): .integer(text.unicodeScalars.count)
    case (.items, .list(let items)): .integer(items.count)
    case (.keys, .section(let entries)): .integer(entries.count)
    default: nil
    }
  }

  func admits(_ measure: AppSetting) -> Bool {
    switch relation {
    case .atLeast: !measure.isLess(than: limit)
    case .atMost: !limit.isLess(than: measure)
    case .moreThan: limit.isLess(than: measure)
    case .lessThan: measure.isLess(than: limit)
    }
  }
}

extension Setting {
  /// Returns the entry or item at one step below. Where none is written here, it has this setting's line.
  fileprivate func part(at step: SchemaViolation.Step) -> Setting {
    switch step {
    case .key(let key):
      let written = (try? entries())?.first { $0.key == key }?.value
      return child(key.printable, line: written?.line ?? line, content: written?.content ?? .null)
    case .index(let index):
      let written = items.dropFirst(index).first
      return Setting(name: "\(name)[\(index)]", line: written?.line ?? line, content: written?.content ?? .null)
    }
  }
}
