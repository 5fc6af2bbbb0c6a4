/// One row of a query's result.
public struct SQLRow: Equatable, Sendable {
  /// The names of the columns, in order.
  public let columns: [String]
  /// A value for each column.
  public let values: [SQLValue]

  /// The value of a column, counted from 0. As with an array, the column must exist.
  public subscript(index: Int) -> SQLValue { values[index] }

  /// The value of the first column of exactly that name; nil if there is no such column.
  public subscript(column: String) -> SQLValue? { columns.firstIndex(of: column).map { values[$0] } }

  /// Returns the first column of exactly that name as a Swift value. Ask for an optional if the column may be null.
  ///
  /// - Throws: `SecureStoreError` of the kind `invalidArgument`, which names the column, if there is no such column or
  ///   its value doesn't fit `type`.
  @inlinable public func value<Value: SQLValueConvertible>(_ column: String, as type: Value.Type = Value.self)
    throws(SecureStoreError) -> Value
  {
    try value(at: index(of: column), as: type)
  }

  /// Returns a column, counted from 0, as a Swift value. Ask for an optional if the column may be null.
  ///
  /// - Throws: `SecureStoreError` of the kind `invalidArgument`, if there is no such column or its value doesn't fit
  ///   `type`.
  @inlinable public func value<Value: SQLValueConvertible>(at index: Int, as type: Value.Type = Value.self)
    throws(SecureStoreError) -> Value
  {
    guard values.indices.contains(index), let value = Value(sqlValue: values[index]) else {
      throw mismatch(at: index, with: type)
    }
    return value
  }

  /// Decodes the row. Each property comes from the column that its coding key names, and an optional one is nil if that
  /// is null or missing. An array, dictionary or nested object is read from JSON text. A type that is a single value,
  /// such as `Int`, comes from the first column.
  ///
  /// - Throws: `SecureStoreError` of the kind `invalidArgument`, which names the column that is missing or doesn't fit.
  public func decode<Value: Decodable>(as type: Value.Type = Value.self) throws(SecureStoreError) -> Value {
    do {
      return try RowDecoder(row: self).decode(type)
    } catch {
      throw error as? SecureStoreError ?? SecureStoreError(.invalidArgument, "the row is no valid \(type): \(error)")
    }
  }

  @usableFromInline func index(of column: String) throws(SecureStoreError) -> Int {
    guard let index = columns.firstIndex(of: column) else {
      throw SecureStoreError(
        .invalidArgument, "the row has no column \"\(column)\"; its columns: \(columns.joined(separator: ", "))")
    }
    return index
  }

  /// Returns the error for a column that can't be read as `type`. It doesn't quote the value, since errors get logged.
  @usableFromInline func mismatch(at index: Int, with type: Any.Type) -> SecureStoreError {
    guard values.indices.contains(index) else {
      return SecureStoreError(.invalidArgument, "the row has \(values.count) columns, and none at \(index)")
    }
    let found =
      switch values[index] {
      case .null: "null"
      case .integer: "an integer"
      case .real: "a real"
      case .text: "text"
      case .blob: "a blob"
      }
    return SecureStoreError(
      .invalidArgument, "the column \"\(columns[index])\" holds \(found) that is no valid \(type)")
  }
}
