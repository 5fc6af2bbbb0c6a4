/// Why a configuration can't be used.
package struct ConfigurationError: Error, Equatable, CustomStringConvertible {
  package let file: String
  /// Nil where the file as a whole is at fault.
  package let line: Int?
  package let problem: String
  package let fix: String

  package var description: String { "\(file)\(line.map { ":\($0)" } ?? ""): \(problem); \(fix)" }
}
