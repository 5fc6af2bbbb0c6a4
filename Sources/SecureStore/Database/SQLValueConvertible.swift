public import FoundationEssentials

/// A type that can be a statement's parameter, and be read from a column.
///
/// Integers of up to 64 bits, `Double`, `Float`, `Decimal`, `Bool`, `String`, `Data`, `Date`, `UUID`, `URL` and their optionals
/// conform. An enum with such a raw value only has to declare the conformance.
public protocol SQLValueConvertible {
  /// The value as SQLite stores it.
  ///
  /// - Throws: `SecureStoreError` of the kind `invalidArgument` if SQLite can't hold the value.
  var sqlValue: SQLValue { get throws(SecureStoreError) }

  /// Creates a value from what a column holds, or returns nil if that doesn't fit the type.
  init?(sqlValue: SQLValue)
}

extension SQLValue: SQLValueConvertible {
  /// The value itself.
  public var sqlValue: SQLValue { self }
  /// Creates a copy of the value.
  public init(sqlValue: SQLValue) { self = sqlValue }
}

extension Optional: SQLValueConvertible where Wrapped: SQLValueConvertible {
  /// Null for nil, and otherwise the wrapped value's.
  ///
  /// - Throws: The `SecureStoreError` of the wrapped value.
  public var sqlValue: SQLValue {
    get throws(SecureStoreError) { try self?.sqlValue ?? .null }
  }

  /// Creates nil from null, and otherwise reads the wrapped type.
  public init?(sqlValue: SQLValue) {
    if case .null = sqlValue {
      self = .none
    } else {
      guard let wrapped = Wrapped(sqlValue: sqlValue) else { return nil }
      self = .some(wrapped)
    }
  }
}

extension SQLValueConvertible where Self: RawRepresentable, RawValue: SQLValueConvertible {
  /// The raw value, as SQLite stores it.
  ///
  /// - Throws: The `SecureStoreError` of the raw value.
  public var sqlValue: SQLValue {
    get throws(SecureStoreError) { try rawValue.sqlValue }
  }

  /// Reads a raw value, which must be one of the type's.
  public init?(sqlValue: SQLValue) {
    guard let rawValue = RawValue(sqlValue: sqlValue) else { return nil }
    self.init(rawValue: rawValue)
  }
}

extension SQLValueConvertible where Self: FixedWidthInteger {
  /// An integer.
  ///
  /// - Throws: `SecureStoreError` of the kind `invalidArgument` beyond the range of `Int64`.
  public var sqlValue: SQLValue {
    get throws(SecureStoreError) {
      guard let number = Int64(exactly: self) else {
        throw SecureStoreError(.invalidArgument, "a \(Self.self) is too large for SQLite's signed 64-bit integers")
      }
      return .integer(number)
    }
  }

  /// Reads an integer, or a real without a fraction, that is in the type's range.
  public init?(sqlValue: SQLValue) {
    switch sqlValue {
    case .integer(let number): self.init(exactly: number)
    case .real(let number): self.init(exactly: number)
    default: return nil
    }
  }
}

extension Int: SQLValueConvertible {}
extension Int8: SQLValueConvertible {}
extension Int16: SQLValueConvertible {}
extension Int32: SQLValueConvertible {}
extension Int64: SQLValueConvertible {}
extension UInt: SQLValueConvertible {}
extension UInt8: SQLValueConvertible {}
extension UInt16: SQLValueConvertible {}
extension UInt32: SQLValueConvertible {}
extension UInt64: SQLValueConvertible {}

extension Double: SQLValueConvertible {
  /// A real. SQLite stores a NaN as null.
  public var sqlValue: SQLValue { .real(self) }

  /// Reads a real or an integer.
  public init?(sqlValue: SQLValue) {
    guard let number = sqlValue.real ?? sqlValue.integer.map(Double.init) else { return nil }
    self = number
  }
}

extension Float: SQLValueConvertible {
  /// A real. SQLite stores a NaN as null.
  public var sqlValue: SQLValue { .real(Double(self)) }

  /// Reads a real or an integer that is in the type's range, and rounds it.
  public init?(sqlValue: SQLValue) {
    guard let number = Double(sqlValue: sqlValue), Float(number).isFinite == number.isFinite else { return nil }
    self.init(number)
  }
}

extension Decimal: SQLValueConvertible {
  /// Text, which keeps every digit unless the column's type makes SQLite turn it into a number. A NaN is null.
  public var sqlValue: SQLValue { isNaN ? .null : .text(description) }

  /// Reads an integer, a real, or text that is a number.
  public init?(sqlValue: SQLValue) {
    // `Decimal` alone would take the digits at the start of any text.
    guard let text = sqlValue.text ?? sqlValue.integer?.description ?? sqlValue.real?.description, Double(text) != nil
    else { return nil }
    self.init(string: text)
  }
}

extension Bool: SQLValueConvertible {
  /// The integer 1 or 0.
  public var sqlValue: SQLValue { .integer(self ? 1 : 0) }

  /// Reads a number, of which all but 0 are true.
  public init?(sqlValue: SQLValue) {
    guard let number = Double(sqlValue: sqlValue) else { return nil }
    self = number != 0
  }
}

extension String: SQLValueConvertible {
  /// Text.
  public var sqlValue: SQLValue { .text(self) }

  /// Reads text.
  public init?(sqlValue: SQLValue) {
    guard let text = sqlValue.text else { return nil }
    self = text
  }
}

extension Data: SQLValueConvertible {
  /// A blob.
  public var sqlValue: SQLValue { .blob(self) }

  /// Reads a blob, or the UTF-8 of text.
  public init?(sqlValue: SQLValue) {
    guard let data = sqlValue.blob ?? sqlValue.text.map({ Data($0.utf8) }) else { return nil }
    self = data
  }
}

extension Date: SQLValueConvertible {
  /// A real: the seconds since 1970, which SQLite's date functions read with `'unixepoch'`. A date of this century comes
  /// back within a microsecond.
  public var sqlValue: SQLValue { .real(timeIntervalSince1970) }

  /// Reads seconds since 1970, ISO 8601 text with a time zone, or the text in UTC that `CURRENT_TIMESTAMP` writes.
  public init?(sqlValue: SQLValue) {
    if let seconds = Double(sqlValue: sqlValue) {
      self.init(timeIntervalSince1970: seconds)
      return
    }
    guard let text = sqlValue.text.map({ String($0.map { $0 == " " ? "T" : $0 }) }),
      let date = (try? Date(text, strategy: .iso8601)) ?? (try? Date(text + "Z", strategy: .iso8601))
    else { return nil }
    self = date
  }
}

extension UUID: SQLValueConvertible {
  /// Text in upper case, as `uuidString` has it.
  public var sqlValue: SQLValue { .text(uuidString) }

  /// Reads text in either case, or a blob of 16 bytes.
  public init?(sqlValue: SQLValue) {
    switch sqlValue {
    case .text(let text): self.init(uuidString: text)
    case .blob(let data) where data.count == 16:
      self.init(uuid: data.withUnsafeBytes { $0.loadUnaligned(as: uuid_t.self) })
    default: return nil
    }
  }
}

extension URL: SQLValueConvertible {
  /// The text of the absolute URL.
  public var sqlValue: SQLValue { .text(absoluteString) }

  /// Reads text that is a URL.
  public init?(sqlValue: SQLValue) {
    guard let text = sqlValue.text else { return nil }
    self.init(string: text)
  }
}
