/// Why the registry could not be read or written.
package struct RegistryError: Error, CustomStringConvertible {
  package let description: String
  /// The connection broke during the commit. Otherwise nothing of the change that met this error is stored.
  package internal(set) var mayHaveCommitted = false
  /// Another transaction was in the way.
  var isContention = false

  /// What went wrong, if it was a read or write of an SQLite file. The description may name another file than the one at
  /// fault, since one statement can use two.
  var diskFault: String?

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
