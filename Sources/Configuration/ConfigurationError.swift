/// The reason why a configuration can't be used.
package struct ConfigurationError: Error, CustomStringConvertible {
  let file: String
  let diagnostic: Diagnostic

  package var description: String { diagnostic.description(in: file) }
}

/// An error or a warning about a configuration: where it is, what is wrong and how to fix it.
struct Diagnostic: Error {
  /// The file with the problem. Nil for the configuration itself.
  var file: String?
  /// The line with the problem. Nil if it concerns the file as a whole.
  let line: Int?
  let problem: String
  let fix: String

  func description(in configuration: String) -> String {
    "\(file ?? configuration)\(line.map { ":\($0)" } ?? ""): \(problem); \(fix)"
  }
}
