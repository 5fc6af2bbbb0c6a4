import FoundationEssentials

/// Encodes an object's properties as values by name.
final class RowEncoder: Encoder, SingleValueEncodingContainer {
  private static let notAnObject = SecureStoreError(
    .invalidArgument, "only a value with named properties can be encoded as parameters")

  var codingPath: [any CodingKey] { [] }
  var userInfo: [CodingUserInfoKey: Any] { [:] }
  private var columns: [String: SQLValue] = [:]
  /// The error of a call that `Encoder` doesn't allow to throw.
  private var failure: SecureStoreError?

  static func columns(of value: some Encodable) throws(SecureStoreError) -> [String: SQLValue] {
    let encoder = RowEncoder()
    do {
      try encoder.encode(value)
    } catch {
      throw error as? SecureStoreError ?? SecureStoreError(.invalidArgument, "the value can't be encoded: \(error)")
    }
    if let failure = encoder.failure { throw failure }
    return encoder.columns
  }

  func container<Key: CodingKey>(keyedBy type: Key.Type) -> KeyedEncodingContainer<Key> {
    KeyedEncodingContainer(Columns(encoder: self))
  }

  func unkeyedContainer() -> any UnkeyedEncodingContainer {
    failure = Self.notAnObject
    return DiscardingContainer<DiscardedKey>()
  }

  func singleValueContainer() -> any SingleValueEncodingContainer { self }

  func encodeNil() throws { throw Self.notAnObject }

  func encode(_ value: some Encodable) throws {
    guard !(value is any SQLValueConvertible) else { throw Self.notAnObject }
    try value.encode(to: self)
  }

  private struct Columns<Key: CodingKey>: KeyedEncodingContainerProtocol {
    let encoder: RowEncoder
    var codingPath: [any CodingKey] { [] }

    func encodeNil(forKey key: Key) { encoder.columns[key.stringValue] = .null }

    func encode(_ value: some Encodable, forKey key: Key) throws {
      do {
        encoder.columns[key.stringValue] = try ColumnEncoder.sqlValue(of: value)
      } catch {
        let reason = (error as? SecureStoreError)?.description ?? "it is no valid \(type(of: value))"
        throw SecureStoreError(.invalidArgument, "the property \"\(key.stringValue)\" can't be encoded: \(reason)")
      }
    }

    // By default these leave out a nil, but its parameter needs a null.
    func encodeIfPresent(_ value: (some Encodable)?, forKey key: Key) throws { try encode(value, forKey: key) }
    func encodeIfPresent(_ value: Bool?, forKey key: Key) throws { try encode(value, forKey: key) }
    func encodeIfPresent(_ value: String?, forKey key: Key) throws { try encode(value, forKey: key) }
    func encodeIfPresent(_ value: Double?, forKey key: Key) throws { try encode(value, forKey: key) }
    func encodeIfPresent(_ value: Float?, forKey key: Key) throws { try encode(value, forKey: key) }
    func encodeIfPresent(_ value: Int?, forKey key: Key) throws { try encode(value, forKey: key) }
    func encodeIfPresent(_ value: Int8?, forKey key: Key) throws { try encode(value, forKey: key) }
    func encodeIfPresent(_ value: Int16?, forKey key: Key) throws { try encode(value, forKey: key) }
    func encodeIfPresent(_ value: Int32?, forKey key: Key) throws { try encode(value, forKey: key) }
    func encodeIfPresent(_ value: Int64?, forKey key: Key) throws { try encode(value, forKey: key) }
    func encodeIfPresent(_ value: UInt?, forKey key: Key) throws { try encode(value, forKey: key) }
    func encodeIfPresent(_ value: UInt8?, forKey key: Key) throws { try encode(value, forKey: key) }
    func encodeIfPresent(_ value: UInt16?, forKey key: Key) throws { try encode(value, forKey: key) }
    func encodeIfPresent(_ value: UInt32?, forKey key: Key) throws { try encode(value, forKey: key) }
    func encodeIfPresent(_ value: UInt64?, forKey key: Key) throws { try encode(value, forKey: key) }

    func nestedContainer<Nested: CodingKey>(keyedBy type: Nested.Type, forKey key: Key) -> KeyedEncodingContainer<
      Nested
    > {
      encoder.failure = .nestedContainer(key)
      return KeyedEncodingContainer(DiscardingContainer())
    }

    func nestedUnkeyedContainer(forKey key: Key) -> any UnkeyedEncodingContainer {
      encoder.failure = .nestedContainer(key)
      return DiscardingContainer<Key>()
    }

    /// A superclass's properties are columns of the same row.
    func superEncoder() -> any Encoder { encoder }
    func superEncoder(forKey key: Key) -> any Encoder { encoder }
  }
}

/// Encodes one property: a single value directly, and anything else as JSON text.
private final class ColumnEncoder: Encoder, SingleValueEncodingContainer {
  var codingPath: [any CodingKey] { [] }
  var userInfo: [CodingUserInfoKey: Any] { [:] }
  /// The single value that was encoded. It stays nil if the property asked for another container.
  private var value: SQLValue?

  static func sqlValue(of property: some Encodable) throws -> SQLValue {
    if let convertible = property as? any SQLValueConvertible { return try convertible.sqlValue }
    let encoder = ColumnEncoder()
    try property.encode(to: encoder)
    if let value = encoder.value { return value }
    let json = JSONEncoder()
    json.dateEncodingStrategy = .secondsSince1970
    // So that equal values have equal text, which SQL can compare.
    json.outputFormatting = .sortedKeys
    return .text(String(decoding: try json.encode(property), as: UTF8.self))
  }

  func container<Key: CodingKey>(keyedBy type: Key.Type) -> KeyedEncodingContainer<Key> {
    KeyedEncodingContainer(DiscardingContainer())
  }

  func unkeyedContainer() -> any UnkeyedEncodingContainer { DiscardingContainer<DiscardedKey>() }
  func singleValueContainer() -> any SingleValueEncodingContainer { self }
  func encodeNil() { value = .null }
  func encode(_ wrapped: some Encodable) throws { value = try Self.sqlValue(of: wrapped) }
}

/// A container that drops what it is given. `Encoder` has no way to refuse a request for a container.
private struct DiscardingContainer<Key: CodingKey>: KeyedEncodingContainerProtocol, UnkeyedEncodingContainer {
  var codingPath: [any CodingKey] { [] }
  var count: Int { 0 }

  func encodeNil() {}
  func encodeNil(forKey key: Key) {}
  func encode(_ value: some Encodable) {}
  func encode(_ value: some Encodable, forKey key: Key) {}
  func nestedUnkeyedContainer() -> any UnkeyedEncodingContainer { self }
  func nestedUnkeyedContainer(forKey key: Key) -> any UnkeyedEncodingContainer { self }
  func superEncoder() -> any Encoder { ColumnEncoder() }
  func superEncoder(forKey key: Key) -> any Encoder { ColumnEncoder() }

  func nestedContainer<Nested: CodingKey>(keyedBy type: Nested.Type) -> KeyedEncodingContainer<Nested> {
    KeyedEncodingContainer(DiscardingContainer<Nested>())
  }

  func nestedContainer<Nested: CodingKey>(keyedBy type: Nested.Type, forKey key: Key) -> KeyedEncodingContainer<Nested>
  {
    nestedContainer(keyedBy: type)
  }
}

/// The key type of a `DiscardingContainer` that is used without keys.
private enum DiscardedKey: CodingKey {}
