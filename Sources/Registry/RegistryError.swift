/// Why the registry could not be read or written. Nothing of the change that met it is stored.
package struct RegistryError: Error, CustomStringConvertible {
  package let description: String

  package init(_ description: String) {
    self.description = description
  }

  static func damaged(_ path: String, _ detail: String) -> RegistryError {
    RegistryError("the registry \(path) is damaged (\(detail)); restore it from a backup")
  }
}
