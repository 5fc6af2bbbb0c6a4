/// A failure to read or write the registry.
package struct RegistryError: Error, CustomStringConvertible {
  package let description: String
  /// Whether the connection broke during the commit. Otherwise nothing of the change that met this error is stored.
  package internal(set) var mayHaveCommitted = false
  /// Whether the cause was a lock timeout or a deadlock with another transaction.
  var isContention = false

  /// The cause, if reading or writing an SQLite file failed. The description may name another file than the one at
  /// fault, since one statement can use two.
  var diskError: String?

  package init(_ description: String) {
    self.description = description
  }

  static func damaged(_ name: String, _ detail: String) -> RegistryError {
    RegistryError("the registry \(name) is damaged (\(detail)); restore it from a backup")
  }

  static func unusable(_ name: String, _ cause: String) -> RegistryError {
    RegistryError("cannot use the registry \(name): \(cause)")
  }
}
