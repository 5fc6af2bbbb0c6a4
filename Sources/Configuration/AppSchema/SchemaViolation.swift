import SallyportPolicy

/// A way in which settings differ from their schema, with the words for it.
///
/// The words are made only when they are asked for, since most violations within `anyOf` are never shown.
struct SchemaViolation {
  enum Step {
    case key(String)
    case index(Int)
  }

  /// The steps from the value that was checked to the part that is wrong.
  private(set) var path: [Step] = []
  /// Whether the part has another type altogether.
  private var isWrongType = false
  /// Whether it stands for the violations of several alternatives.
  private var isSummary = false
  private let makeProblem: () -> String
  private let makeFix: () -> String

  private init(_ problem: @autoclosure @escaping () -> String, fix: @autoclosure @escaping () -> String) {
    makeProblem = problem
    makeFix = fix
  }

  var problem: String { makeProblem() }
  var fix: String { makeFix() }

  /// Returns this violation as one of the mapping or list that holds the value.
  func below(_ step: Step) -> SchemaViolation {
    var outer = self
    outer.path.insert(step, at: 0)
    return outer
  }

  static func wrongType(_ value: AppSetting, expected types: [JSONType]) -> SchemaViolation {
    var nouns: String { types.map(\.noun).joined(separator: " or ") }
    var violation = SchemaViolation(
      "\(value.excerpt) is not \(nouns)",
      fix: spellingFix(for: value) { other in types.contains { $0.includes(other) } } ?? "write \(nouns)")
    violation.isWrongType = true
    return violation
  }

  /// A value that is none of `allowed`, which are in canonical JSON.
  static func unlisted(_ value: AppSetting, allowed: [String]) -> SchemaViolation {
    SchemaViolation(
      "\(value.excerpt) is not an allowed value",
      fix: spellingFix(for: value) { allowed.contains($0.canonicalJSON) } ?? choice(for: value, among: allowed))
  }

  static func beyond(_ bound: SchemaBound, measure: AppSetting) -> SchemaViolation {
    var limit: String { "\(bound.relation.rawValue) \(bound.limit.excerpt)" }
    return bound.quantity == .number
      ? SchemaViolation("\(measure.excerpt) is out of range", fix: "write a number that is \(limit)")
      : SchemaViolation("the number of \(bound.quantity) is \(measure.excerpt)", fix: "make it \(limit)")
  }

  static func mismatch(_ value: AppSetting, pattern: String) -> SchemaViolation {
    SchemaViolation("\(value.excerpt) has the wrong form", fix: "write text that matches \(pattern.printable)")
  }

  static func repeated(_ item: AppSetting) -> SchemaViolation {
    SchemaViolation("\(item.excerpt) is repeated", fix: "list each item once")
  }

  static func missing(_ key: String) -> SchemaViolation {
    SchemaViolation("the key \(key.excerpt) is missing", fix: "add \(key.excerpt), which the schema requires")
  }

  static func unknown(_ key: String, known: some Collection<String>) -> SchemaViolation {
    SchemaViolation(
      "the schema has no such key",
      fix: known.isEmpty ? "remove it" : SpellingHint.briefAdvice(for: key, among: known.map(\.printable).sorted())
    ).below(.key(key))
  }

  static func forbidden(_ value: AppSetting) -> SchemaViolation {
    SchemaViolation("the schema forbids \(value.excerpt) here", fix: "change or remove it")
  }

  static func severalAlternatives(_ value: AppSetting) -> SchemaViolation {
    SchemaViolation(
      "\(value.excerpt) fits several alternatives of `oneOf`", fix: "make it fit one, or use `anyOf` in the schema")
  }

  /// A value that fits no alternative. If it is nearer to one than to all others, it is that one's violation.
  static func noAlternative(_ value: AppSetting, violations: [SchemaViolation]) -> SchemaViolation {
    let best = violations.map(\.nearness).max()
    let nearest = violations.filter { $0.nearness == best }
    if nearest.count == 1 { return nearest[0] }
    var violation = SchemaViolation(
      "\(value.excerpt) fits none of the schema's alternatives",
      fix: nearest.prefix(10).map(\.fixAsAlternative).uniqued(by: \.self).joined(separator: ", or "))
    violation.isSummary = true
    return violation
  }

  /// How far a value got in a subschema: a fault deep inside it means that the rest was right.
  private var nearness: Int { 2 * path.count + (isWrongType ? 0 : 1) }

  /// The fix, with the part that it is about. Alternatives within alternatives are not spelled out.
  private var fixAsAlternative: String {
    let place = path.map { step in
      switch step {
      case .key(let key): "\(key.printable): "
      case .index(let index): "[\(index)]: "
      }
    }
    return place.joined() + (isSummary ? "see the schema for further choices" : fix)
  }

  /// Returns the fix for a value that would fit if quotes or its spelling gave it another type.
  private static func spellingFix(for value: AppSetting, fits: (AppSetting) -> Bool) -> String? {
    switch value {
    case .flag, .integer, .number:
      return fits(.text(value.canonicalJSON)) ? "put it in quotes" : nil
    case .text(let text):
      if let flag = Bool(text.lowercased()), fits(.flag(flag)) { return "write \(flag) without quotes" }
      guard let number = AppSetting(number: text), fits(number) else { return nil }
      return "write \(number.canonicalJSON) without quotes, since any other spelling reaches the app as text"
    case .null, .list, .section:
      return nil
    }
  }

  private static func choice(for value: AppSetting, among allowed: [String]) -> String {
    guard case .text(let text) = value, allowed.allSatisfy({ $0.hasPrefix("\"") }) else {
      return SpellingHint.briefList(of: allowed)
    }
    return SpellingHint.briefAdvice(for: text, among: allowed.map { String($0.dropFirst().dropLast()) })
  }
}

extension SpellingHint {
  private static let listLimit = 30

  /// Like `advice(for:among:)`, for words from a schema, which may be too many to list.
  static func briefAdvice(for word: String, among known: [String]) -> String {
    let advice = advice(for: word, among: known)
    return advice.hasPrefix("use ") ? briefList(of: known) : advice
  }

  fileprivate static func briefList(of known: [String]) -> String {
    let rest = known.count > listLimit ? " and \(known.count - listLimit) more" : ""
    return "use \(known.count > 1 ? "one of " : "")\(known.prefix(listLimit).joined(separator: ", "))\(rest)"
  }
}
