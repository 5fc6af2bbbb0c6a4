import FoundationEssentials
import Glibc

/// The commands' output. Results go to stdout and all else to stderr, a line at a time and unbuffered.
enum Terminal {
  /// Prints a line to stdout. A result that can't be written is a failure: a token is shown only once.
  static func print(_ line: String) throws(CommandFailure) {
    guard write(line + "\n", to: STDOUT_FILENO) else { throw .failed("cannot write the result: \(systemError)") }
  }

  static func print(json value: some Encodable) throws(CommandFailure) {
    let encoder = JSONEncoder()
    encoder.outputFormatting = [.sortedKeys, .withoutEscapingSlashes]
    guard let json = try? encoder.encode(value) else { throw .failed("cannot put the result into JSON") }
    try print(encodedJSON: json)
  }

  /// Prints JSON with its control characters escaped. JSON lets a string hold controls beyond ASCII as they are, and a
  /// terminal would obey them.
  static func print(encodedJSON json: some Collection<UInt8>) throws(CommandFailure) {
    let text = String(decoding: json, as: UTF8.self)
    guard json.contains(where: { $0 >= 0x7F }) else { return try print(text) }
    let pieces = text.unicodeScalars.map { scalar in
      guard [.control, .format, .lineSeparator, .paragraphSeparator].contains(scalar.properties.generalCategory) else {
        return String(scalar)
      }
      return scalar.utf16.map { "\\u" + String(0x10000 + Int($0), radix: 16).dropFirst() }.joined()
    }
    try print(pieces.joined())
  }

  /// Prints a line to stderr.
  static func note(_ line: String) {
    _ = write(line + "\n", to: STDERR_FILENO)
  }

  /// Formats pairs as two indented, aligned columns.
  static func columns(_ rows: [(String, String)]) -> String {
    let width = rows.map(\.0.count).max() ?? 0
    return rows.map { "  \($0)\(String(repeating: " ", count: width - $0.count))  \($1)" }.joined(separator: "\n")
  }
}
