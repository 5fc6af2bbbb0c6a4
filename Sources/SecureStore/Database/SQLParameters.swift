/// The values for a statement's parameters: `[id, name]` for `?`, or `["id": id]` for `:id`, `@id` and `$id`.
///
/// Values reach SQLite apart from the statement's text, so they are never read as SQL.
public struct SQLParameters: ExpressibleByArrayLiteral, ExpressibleByDictionaryLiteral, Sendable {
  /// The converted values, or the reason why they can't be used. A literal can't throw, so the statement does.
  private let converted: Result<SQLArguments, SecureStoreError>

  /// Creates positional parameters, with one value for each `?`.
  public init(_ values: [(any SQLValueConvertible)?]) {
    converted = Result { () throws(SecureStoreError) in
      .positional(try values.map { value throws(SecureStoreError) in try value?.sqlValue ?? .null })
    }
  }

  /// Creates named parameters. A name has no colon, and the statement must use every one.
  public init(_ values: [String: (any SQLValueConvertible)?]) {
    self.init(named: Array(values))
  }

  /// Creates a named parameter for each property of `value`, under its coding key. A statement need not use them all.
  ///
  /// A property that is an ``SQLValueConvertible``, or that encodes itself as one, is bound as that value, and nil as
  /// null. An array, dictionary or nested object is bound as JSON text.
  ///
  /// - Throws: `SecureStoreError` of the kind `invalidArgument`, which names the property that can't be encoded.
  public init(encoding value: some Encodable) throws(SecureStoreError) {
    converted = .success(.named(try RowEncoder.columns(of: value), allowsUnused: true))
  }

  /// Creates positional parameters from a literal such as `[id, name, nil]`.
  public init(arrayLiteral values: (any SQLValueConvertible)?...) {
    self.init(values)
  }

  /// Creates named parameters from a literal such as `["id": id, "name": name]`.
  public init(dictionaryLiteral values: (String, (any SQLValueConvertible)?)...) {
    self.init(named: values)
  }

  private init(named pairs: [(String, (any SQLValueConvertible)?)]) {
    converted = Result { () throws(SecureStoreError) in
      var values = [String: SQLValue](minimumCapacity: pairs.count)
      for (name, value) in pairs {
        guard values.updateValue(try value?.sqlValue ?? .null, forKey: name) == nil else {
          throw SecureStoreError(.invalidArgument, "the parameter \"\(name)\" has two values")
        }
      }
      return .named(values, allowsUnused: false)
    }
  }

  func arguments() throws(SecureStoreError) -> SQLArguments { try converted.get() }
}
