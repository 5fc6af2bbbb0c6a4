import SallyportPolicy

/// The types that a JSON Schema's `type` names.
enum JSONType: String, CaseIterable {
  case string, integer, number, boolean, array, object, null

  /// The type in the words of the configuration's other messages.
  var noun: String {
    switch self {
    case .string: "text"
    case .integer: "a whole number"
    case .number: "a number"
    case .boolean: "true or false"
    case .array: "a list"
    case .object: "a set of keys"
    case .null: "null"
    }
  }

  func includes(_ value: AppSetting) -> Bool {
    switch (self, value) {
    case (.string, .text), (.boolean, .flag), (.array, .list), (.object, .section), (.null, .null): true
    case (.integer, .integer), (.number, .integer), (.number, .number): true
    case (.integer, .number(let number)): number == number.rounded()
    default: false
    }
  }
}

extension AppSetting {
  /// Reads a number however it is spelled, such as `1.10` or `1e3`. Fails for other text.
  init?(number text: String) {
    if let integer = Int(text) {
      self = .integer(integer)
    } else if let number = Double(text), number.isFinite {
      self = .number(number)
    } else {
      return nil
    }
  }

  /// The value as JSON, spelled alike for all values that JSON Schema counts as equal, such as `1` and `1.0`.
  var canonicalJSON: String {
    switch self {
    case .null: return "null"
    case .flag(let flag): return "\(flag)"
    case .integer(let integer): return "\(integer)"
    case .number(let number): return Int(exactly: number).map { "\($0)" } ?? "\(number)"
    case .text(let text): return text.quoted
    case .list(let items): return "[\(items.map(\.canonicalJSON).joined(separator: ", "))]"
    case .section(let entries):
      return "{\(entries.map { "\($0.key.quoted): \($0.value.canonicalJSON)" }.sorted().joined(separator: ", "))}"
    }
  }

  /// The value as a message names it.
  var excerpt: String {
    switch self {
    case .null: "an empty value"
    case .text(let text): text.excerpt
    case .list: "the list"
    case .section: "the set of keys"
    case .flag, .integer, .number: canonicalJSON
    }
  }

  /// Compares two numbers. Integers are compared as such, since a `Double` rounds the large ones.
  func isLess(than other: AppSetting) -> Bool {
    switch (self, other) {
    case (.integer(let left), .integer(let right)): left < right
    case (.integer(let left), .number(let right)): Double(left) < right
    case (.number(let left), .integer(let right)): left < Double(right)
    case (.number(let left), .number(let right)): left < right
    default: false
    }
  }
}
