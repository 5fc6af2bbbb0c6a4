public import FoundationEssentials

/// A parameter of a statement, or a value in a row: one of SQLite's five storage classes.
public enum SQLValue: Hashable, Sendable {
  /// No value.
  case null
  /// A whole number.
  case integer(Int64)
  /// A floating-point number. SQLite stores a NaN as null.
  case real(Double)
  /// Text, which may hold NULs.
  case text(String)
  /// Bytes.
  case blob(Data)

  /// The value, if it is an integer.
  public var integer: Int64? { if case .integer(let value) = self { value } else { nil } }
  /// The value, if it is a real.
  public var real: Double? { if case .real(let value) = self { value } else { nil } }
  /// The value, if it is text.
  public var text: String? { if case .text(let value) = self { value } else { nil } }
  /// The value, if it is a blob.
  public var blob: Data? { if case .blob(let value) = self { value } else { nil } }
}

extension SQLValue: ExpressibleByNilLiteral, ExpressibleByBooleanLiteral, ExpressibleByIntegerLiteral,
  ExpressibleByFloatLiteral, ExpressibleByStringInterpolation
{
  /// `nil` is null.
  public init(nilLiteral: ()) { self = .null }
  /// `true` is 1 and `false` is 0.
  public init(booleanLiteral value: Bool) { self = .integer(value ? 1 : 0) }
  /// An integer.
  public init(integerLiteral value: Int64) { self = .integer(value) }
  /// A real.
  public init(floatLiteral value: Double) { self = .real(value) }
  /// Text.
  public init(stringLiteral value: String) { self = .text(value) }
}
