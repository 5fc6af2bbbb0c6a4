/// Where a registry is.
package enum RegistryLocation: Sendable, Hashable, CustomStringConvertible {
  case file(String)
  case postgres(PostgresAddress)

  /// It holds no password.
  package var description: String {
    switch self {
    case .file(let path): path
    case .postgres(let address): address.description
    }
  }
}
