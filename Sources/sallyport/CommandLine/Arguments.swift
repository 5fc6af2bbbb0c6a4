import SallyportConfiguration

/// The words after a command's name, checked against what the command takes.
struct Arguments {
  private let command: Command
  private var values: [String: [String]] = [:]
  /// The positional arguments. Every required one is present, and none is empty.
  private(set) var operands: [String] = []

  init(_ words: ArraySlice<String>, for command: Command) throws(CommandFailure) {
    self.command = command
    var rest = words
    while let word = rest.popFirst() {
      if word == "--" {
        operands += rest
        break
      } else if word.hasPrefix("-") {
        try addOption(word, takingValueFrom: &rest)
      } else {
        operands.append(word)
      }
    }
    try checkOperands()
    if let missing = command.options.first(where: isMissing) {
      throw usageError("\(missing.flag) is missing")
    }
  }

  func has(_ option: Option) -> Bool { values[option.flag] != nil }
  func value(of option: Option) -> String? { values[option.flag]?.first }
  func values(of option: Option) -> [String] { values[option.flag] ?? [] }

  /// Returns the same arguments with another value for one option.
  func setting(_ option: Option, to value: String) -> Arguments {
    var changed = self
    changed.values[option.flag] = [value]
    return changed
  }

  func usageError(_ problem: String) -> CommandFailure {
    .usage(problem, command: command)
  }

  private func isMissing(_ option: Option) -> Bool {
    guard !has(option) else { return false }
    return option.alternative.map { values[$0] == nil } ?? option.isRequired
  }

  private mutating func addOption(_ word: String, takingValueFrom rest: inout ArraySlice<String>) throws(CommandFailure)
  {
    let parts = word.unicodeScalars.split(separator: "=", maxSplits: 1, omittingEmptySubsequences: false).map(
      String.init)
    let flag = parts[0]
    let attached = parts.dropFirst().first
    guard let option = command.options.first(where: { $0.flag == flag }) else {
      let advice = SpellingHint.advice(for: flag, among: command.options.map(\.flag) + ["--help"])
      throw usageError("unknown option \(flag.quoted); \(advice)")
    }
    guard option.isRepeatable || !has(option) else { throw usageError("\(flag) is given twice") }
    guard let valueName = option.valueName else {
      guard attached == nil else { throw usageError("\(flag) takes no value") }
      values[flag] = []
      return
    }
    guard let value = attached ?? (rest.first?.hasPrefix("--") == true ? nil : rest.popFirst()), !value.isEmpty else {
      throw usageError("\(flag) needs a value, as in \(flag) \(valueName)")
    }
    values[flag, default: []].append(value)
  }

  private func checkOperands() throws(CommandFailure) {
    if command.operands.last?.isRepeatable != true, let extra = operands.dropFirst(command.operands.count).first {
      throw usageError("unexpected argument \(extra.quoted)")
    }
    if let missing = command.operands.dropFirst(operands.count).first(where: \.isRequired) {
      throw usageError("\(missing.name) is missing")
    }
    if let empty = operands.firstIndex(of: "") {
      throw usageError("\(command.operands[min(empty, command.operands.count - 1)].name) is empty")
    }
  }
}
