/// Why a configuration can't be used.
package struct ConfigurationError: Error, CustomStringConvertible {
  let file: String
  let fault: Fault

  package var description: String { fault.description(in: file) }
}

/// Something wrong in a configuration, and what to do about it.
struct Fault: Error {
  /// Nil for the configuration itself.
  var file: String?
  /// Nil where the file as a whole is at fault.
  let line: Int?
  let problem: String
  let fix: String

  func description(in configuration: String) -> String {
    "\(file ?? configuration)\(line.map { ":\($0)" } ?? ""): \(problem); \(fix)"
  }
}
