/// The values for a statement's parameters, in SQLite's own types.
enum SQLArguments {
  /// A value for each parameter, in order.
  case positional([SQLValue])
  /// Values by name. With `allowsUnused`, the statement need not use them all.
  case named([String: SQLValue], allowsUnused: Bool)

  var isEmpty: Bool {
    switch self {
    case .positional(let values): values.isEmpty
    case .named(let values, _): values.isEmpty
    }
  }

  /// Returns a value for each of a statement's parameters. `names` has nil for a parameter without a name.
  func values(for names: [String?]) throws(SecureStoreError) -> [SQLValue] {
    switch self {
    case .positional(let values):
      guard values.count == names.count else {
        throw SecureStoreError(
          .invalidArgument, "the statement takes \(names.count) parameters, and got \(values.count)")
      }
      return values
    case .named(let values, let allowsUnused):
      let ordered = try names.map { name throws(SecureStoreError) in
        guard let name else {
          throw SecureStoreError(.invalidArgument, "the values have names, but the statement has a ? parameter")
        }
        guard let value = values[name] else {
          let given = values.isEmpty ? "none" : values.keys.sorted().joined(separator: ", ")
          throw SecureStoreError(.invalidArgument, "the parameter \"\(name)\" has no value; the names given: \(given)")
        }
        return value
      }
      if !allowsUnused, let unused = values.keys.filter({ !names.contains($0) }).min() {
        throw SecureStoreError(.invalidArgument, "the statement has no parameter \"\(unused)\"")
      }
      return ordered
    }
  }
}
