import FoundationEssentials

/// Decodes a row: an object from its columns by name, or a single value from its first column.
struct RowDecoder: Decoder, SingleValueDecodingContainer {
  let row: SQLRow
  var codingPath: [any CodingKey] { [] }
  var userInfo: [CodingUserInfoKey: Any] { [:] }

  func container<Key: CodingKey>(keyedBy type: Key.Type) -> KeyedDecodingContainer<Key> {
    KeyedDecodingContainer(Columns(row: row))
  }

  func unkeyedContainer() throws -> any UnkeyedDecodingContainer {
    throw SecureStoreError(.invalidArgument, "a row can be decoded as an object or a single value, but not as a list")
  }

  func singleValueContainer() -> any SingleValueDecodingContainer { self }

  func decodeNil() -> Bool { row.values.allSatisfy { $0 == .null } }

  func decode<Value: Decodable>(_ type: Value.Type) throws -> Value {
    try type is any SQLValueConvertible.Type ? ColumnDecoder(row: row, index: 0).decode(type) : Value(from: self)
  }

  private struct Columns<Key: CodingKey>: KeyedDecodingContainerProtocol {
    let row: SQLRow
    var codingPath: [any CodingKey] { [] }
    var allKeys: [Key] { row.columns.compactMap(Key.init(stringValue:)) }

    func contains(_ key: Key) -> Bool { row.columns.contains(key.stringValue) }
    func decodeNil(forKey key: Key) throws -> Bool { try row[row.index(of: key.stringValue)] == .null }

    func decode<Value: Decodable>(_ type: Value.Type, forKey key: Key) throws -> Value {
      try ColumnDecoder(row: row, index: row.index(of: key.stringValue)).decode(type)
    }

    func nestedContainer<Nested: CodingKey>(keyedBy type: Nested.Type, forKey key: Key) throws
      -> KeyedDecodingContainer<Nested>
    {
      throw SecureStoreError.nestedContainer(key)
    }

    func nestedUnkeyedContainer(forKey key: Key) throws -> any UnkeyedDecodingContainer {
      throw SecureStoreError.nestedContainer(key)
    }

    /// A superclass's properties are columns of the same row.
    func superDecoder() -> any Decoder { RowDecoder(row: row) }
    func superDecoder(forKey key: Key) -> any Decoder { superDecoder() }
  }
}

/// Decodes one column: a single value directly, and anything else from JSON text.
private struct ColumnDecoder: Decoder, SingleValueDecodingContainer {
  /// The error by which a type that asks for a container is handed to the JSON decoder.
  private struct NeedsJSON: Error {}

  let row: SQLRow
  let index: Int
  var codingPath: [any CodingKey] { [] }
  var userInfo: [CodingUserInfoKey: Any] { [:] }

  func container<Key: CodingKey>(keyedBy type: Key.Type) throws -> KeyedDecodingContainer<Key> { throw NeedsJSON() }
  func unkeyedContainer() throws -> any UnkeyedDecodingContainer { throw NeedsJSON() }
  func singleValueContainer() -> any SingleValueDecodingContainer { self }
  func decodeNil() -> Bool { row[index] == .null }

  func decode<Value: Decodable>(_ type: Value.Type) throws -> Value {
    if let convertible = type as? any SQLValueConvertible.Type {
      guard let value = try row.value(at: index, as: convertible) as? Value else {
        throw row.mismatch(at: index, with: type)
      }
      return value
    }
    do {
      return try Value(from: self)
    } catch {
      let decoder = JSONDecoder()
      decoder.dateDecodingStrategy = .secondsSince1970
      guard error is NeedsJSON, let json = Data(sqlValue: row[index]), let value = try? decoder.decode(type, from: json)
      else { throw row.mismatch(at: index, with: type) }
      return value
    }
  }
}

extension SecureStoreError {
  static func nestedContainer(_ key: any CodingKey) -> Self {
    Self(.invalidArgument, "the column \"\(key.stringValue)\" can't be a nested container; make it a Codable property")
  }
}
