/// A subcommand of `sallyport`, with its help text.
struct Command: Sendable {
  /// The name, of one word or several, as in `token new`.
  let name: String
  let summary: String
  var operands: [Operand] = []
  var options: [Option] = []
  let example: String
  let run: @Sendable (Arguments) throws(CommandFailure) -> Void

  var words: [String] { name.split(separator: " ").map(String.init) }

  var help: String {
    let synopsis = operands.map { $0.isRequired ? $0.name : "[\($0.name)]" } + options.map(\.synopsis)
    let rows = operands.map { ($0.name, $0.help) } + options.map { ($0.form, $0.help) }
    return """
      \(summary).

      Usage: sallyport \(([name] + synopsis).joined(separator: " "))

      \(Terminal.columns(rows))

      Example:
        \(example)
      """
  }
}

/// A positional argument.
struct Operand: Sendable {
  let name: String
  let help: String
  var isRequired = true

  var isRepeatable: Bool { name.hasSuffix("...") }
}

/// An argument that is introduced by a flag.
struct Option: Sendable {
  static let json = Option(flag: "--json", help: "Print the result as JSON")

  let flag: String
  /// The name of its value in the help; nil if it takes none.
  var valueName: String?
  let help: String
  var isRepeatable = false
  var isRequired = false
  /// The flag of an option that takes this one's place. One of the two must be given.
  var alternative: String?

  fileprivate var form: String { valueName.map { "\(flag) \($0)" } ?? flag }
  fileprivate var synopsis: String { (isRequired ? form : "[\(form)]") + (isRepeatable ? "..." : "") }
}
