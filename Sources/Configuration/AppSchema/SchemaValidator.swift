import SallyportPolicy

/// Holds one set of settings against a schema, with a limit on the work and on the depth that this may take.
struct SchemaValidator {
  /// The most subschemas that are being applied at once. Only a `$ref` can make it more than a document's depth.
  private static let depthLimit = 150
  /// The steps that a subschema counts as, where a character of a text counts as one.
  private static let stepsPerSubschema = 20

  private let schema: AppSchema
  private var budget = SchemaBudget()
  private var depth = 0

  init(schema: AppSchema) {
    self.schema = schema
  }

  /// Returns the first way in which a value differs from a subschema, or nil if it fits.
  mutating func violation(of pointer: SchemaPointer, by value: AppSetting) throws(SchemaLimitError) -> SchemaViolation?
  {
    try budget.spend(Self.stepsPerSubschema)
    guard depth < Self.depthLimit else {
      throw SchemaLimitError(
        problem: "the schema's references lead more than \(Self.depthLimit) deep",
        fix: "look for a `$ref` that leads back to itself, near #/\(pointer.joined(separator: "/").printable)")
    }
    depth += 1
    defer { depth -= 1 }
    for rule in schema.subschemas[pointer] ?? [] {
      if let violation = try violation(of: rule, by: value) { return violation }
    }
    return nil
  }

  private mutating func violation(of rule: SchemaRule, by value: AppSetting) throws(SchemaLimitError)
    -> SchemaViolation?
  {
    switch (rule, value) {
    case (.items(let pointer), .list(let items)):
      for (index, item) in items.enumerated() {
        if let violation = try violation(of: pointer, by: item) { return violation.below(.index(index)) }
      }
      return nil
    case (.properties(let named, let others), .section(let entries)):
      return try violation(ofProperties: named, others: others, by: entries)
    case (.all(let pointers), _):
      for pointer in pointers {
        if let violation = try violation(of: pointer, by: value) { return violation }
      }
      return nil
    case (.any(let pointers), _): return try violation(ofAlternatives: pointers, isExclusive: false, by: value)
    case (.one(let pointers), _): return try violation(ofAlternatives: pointers, isExclusive: true, by: value)
    case (.not(let pointer), _): return try violation(of: pointer, by: value) == nil ? .forbidden(value) : nil
    default: return try violation(ofSimpleRule: rule, by: value)
    }
  }

  /// Checks a rule that has no subschema. One that is about another type of value passes.
  private mutating func violation(ofSimpleRule rule: SchemaRule, by value: AppSetting) throws(SchemaLimitError)
    -> SchemaViolation?
  {
    switch (rule, value) {
    case (.nothing, _):
      return .forbidden(value)
    case (.types(let types), _):
      try budget.spend(types.count)
      return types.contains { $0.includes(value) } ? nil : .wrongType(value, expected: types)
    case (.values(let allowed), _):
      try budget.spend(allowed.count)
      return allowed.contains(try canonicalJSON(of: value)) ? nil : .unlisted(value, allowed: allowed)
    case (.bound(let bound), _):
      if case .text(let text) = value { try budget.spend(text.utf8.count) }
      return bound.measure(value).flatMap { bound.admits($0) ? nil : .beyond(bound, measure: $0) }
    case (.pattern(let pattern), .text(let text)):
      return try pattern.occurs(in: text, budget: &budget) ? nil : .mismatch(value, pattern: pattern.source)
    case (.uniqueItems, .list(let items)):
      var seen: Set<String> = []
      for (index, item) in items.enumerated() where !seen.insert(try canonicalJSON(of: item)).inserted {
        return SchemaViolation.repeated(item).below(.index(index))
      }
      return nil
    case (.required(let keys), .section(let entries)):
      try budget.spend(keys.count)
      return keys.first { entries[$0] == nil }.map(SchemaViolation.missing)
    default:
      return nil
    }
  }

  private mutating func violation(
    ofProperties named: [String: SchemaPointer], others: SchemaPointer?, by entries: [String: AppSetting]
  ) throws(SchemaLimitError) -> SchemaViolation? {
    try budget.spend(entries.count * Self.stepsPerSubschema)
    for (key, value) in entries.sorted(by: { $0.key < $1.key }) {
      guard let pointer = named[key] ?? others else { continue }
      if named[key] == nil, case .nothing = schema.subschemas[pointer]?.first {
        return .unknown(key, known: named.keys)
      }
      if let violation = try violation(of: pointer, by: value) { return violation.below(.key(key)) }
    }
    return nil
  }

  /// Checks `anyOf`, or `oneOf` if `isExclusive`.
  private mutating func violation(ofAlternatives pointers: [SchemaPointer], isExclusive: Bool, by value: AppSetting)
    throws(SchemaLimitError) -> SchemaViolation?
  {
    var violations: [SchemaViolation] = []
    for pointer in pointers {
      if let violation = try violation(of: pointer, by: value) {
        violations.append(violation)
      } else if !isExclusive {
        return nil
      }
    }
    switch pointers.count - violations.count {
    case 0: return .noAlternative(value, violations: violations)
    case 1: return nil
    default: return .severalAlternatives(value)
    }
  }

  private mutating func canonicalJSON(of value: AppSetting) throws(SchemaLimitError) -> String {
    let json = value.canonicalJSON
    try budget.spend(json.utf8.count)
    return json
  }
}

/// The work that is left for one check. References let a short schema ask for an amount that grows exponentially.
struct SchemaBudget {
  private var steps = 5_000_000

  mutating func spend(_ count: Int) throws(SchemaLimitError) {
    steps -= count
    guard steps >= 0 else {
      throw SchemaLimitError(
        problem: "checking this against the schema takes too many steps",
        fix: "simplify the schema's `allOf`, `anyOf`, `oneOf` and patterns, or shorten the settings")
    }
  }
}

/// A check that was given up, and so has no verdict that `not` or `anyOf` could use.
struct SchemaLimitError: Error {
  let problem: String
  let fix: String
}
