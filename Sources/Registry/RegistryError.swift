/// A failure to read or write the registry.
package struct RegistryError: Error, CustomStringConvertible {
  package let description: String
  /// Whether the connection broke during the commit. Otherwise nothing of the change that met this error is stored.
  package internal(set) var mayHaveCommitted = false
  /// Whether the cause was a lock timeout or a deadlock with another transaction.
  var isContention = false
  /// Whether the cause was a full disk.
  package internal(set) var isOutOfRoom = false
  /// Whether a PostgreSQL server is down, busy or read-only, which passes with no change to the configuration.
  var isTransient = false

  /// The cause, if reading or writing an SQLite file failed. The description may name another file than the one at
  /// fault, since one statement can use two.
  var diskError: String?

  package init(_ description: String) {
    self.description = description
  }

  static func damaged(_ name: String, _ detail: String) -> RegistryError {
    RegistryError("the registry \(name) is damaged (\(detail)); restore it from a backup")
  }

  static func diskFull(_ name: String) -> RegistryError {
    var error = RegistryError("the disk of the registry \(name) is full")
    error.diskError = "its disk is full"
    error.isOutOfRoom = true
    return error
  }

  static func locked(_ name: String) -> RegistryError {
    var error = unusable(name, "database is locked")
    error.isContention = true
    return error
  }

  static func unusable(_ name: String, _ cause: String) -> RegistryError {
    RegistryError("cannot use the registry \(name): \(cause)")
  }
}
