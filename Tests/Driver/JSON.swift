import FoundationEssentials

/// A JSON value, for arguments and results. A member that is missing is null, and bytes travel as `{"base64": "..."}`.
@dynamicMemberLookup enum JSON: Sendable, Equatable {
  case null
  case bool(Bool)
  case number(Double)
  case string(String)
  case array([JSON])
  case object([String: JSON])

  subscript(dynamicMember name: String) -> JSON { members[name] ?? .null }

  var isNull: Bool { self == .null }
  var bool: Bool? { if case .bool(let value) = self { value } else { nil } }
  var double: Double? { if case .number(let value) = self { value } else { nil } }
  var int: Int? { double.flatMap(Int.init(exactly:)) }
  var string: String? { if case .string(let value) = self { value } else { nil } }
  var elements: [JSON] { if case .array(let values) = self { values } else { [] } }
  var members: [String: JSON] { if case .object(let values) = self { values } else { [:] } }
  var data: Data? { self.base64.string.flatMap { Data(base64Encoded: $0) } }
  var duration: Duration? { double.map { .seconds($0) } }

  // These throw if the value is missing.
  var text: String { get throws { try require(string) } }
  var integer: Int { get throws { try require(int) } }
  var bytes: Data { get throws { try require(data) } }
  var asURL: URL { get throws { try require(URL(string: text)) } }

  /// Returns the choice that a string names, or nil if the value is not a string.
  func choice<Value>(among choices: [String: Value]) throws -> Value? {
    try string.map { try require(choices[$0]) }
  }

  private func require<Value>(_ value: Value?) throws -> Value {
    guard let value else { throw DriverUsageError("\(self) is no \(Value.self)") }
    return value
  }
}

extension JSON: Codable, CustomStringConvertible {
  init(from decoder: any Decoder) throws {
    let value = try decoder.singleValueContainer()
    self =
      try value.decodeNil()
      ? .null
      : (try? .string(value.decode(String.self))) ?? (try? .bool(value.decode(Bool.self)))
        ?? (try? .number(value.decode(Double.self))) ?? (try? .array(value.decode([JSON].self)))
        ?? .object(value.decode([String: JSON].self))
  }

  func encode(to encoder: any Encoder) throws {
    var container = encoder.singleValueContainer()
    switch self {
    case .null: try container.encodeNil()
    case .bool(let value): try container.encode(value)
    case .number(let value): try container.encode(value)
    case .string(let value): try container.encode(value)
    case .array(let values): try container.encode(values)
    case .object(let values): try container.encode(values)
    }
  }

  var description: String { String(decoding: try! JSONEncoder().encode(self), as: UTF8.self) }
}

extension JSON: ExpressibleByDictionaryLiteral {
  init(dictionaryLiteral members: (String, any JSONConvertible)...) {
    self = .object(Dictionary(uniqueKeysWithValues: members).mapValues(\.json))
  }
}

protocol JSONConvertible {
  var json: JSON { get }
}

extension JSON: JSONConvertible { var json: JSON { self } }
extension Bool: JSONConvertible { var json: JSON { .bool(self) } }
extension Int: JSONConvertible { var json: JSON { .number(Double(self)) } }
extension Double: JSONConvertible { var json: JSON { .number(self) } }
extension String: JSONConvertible { var json: JSON { .string(self) } }
extension URL: JSONConvertible { var json: JSON { .string(absoluteString) } }
extension Date: JSONConvertible { var json: JSON { .number(timeIntervalSince1970) } }
extension Data: JSONConvertible { var json: JSON { ["base64": base64EncodedString()] } }
extension Optional: JSONConvertible where Wrapped: JSONConvertible { var json: JSON { self?.json ?? .null } }
extension Array: JSONConvertible where Element: JSONConvertible { var json: JSON { .array(map(\.json)) } }
extension Dictionary: JSONConvertible where Key == String, Value: JSONConvertible {
  var json: JSON { .object(mapValues(\.json)) }
}
