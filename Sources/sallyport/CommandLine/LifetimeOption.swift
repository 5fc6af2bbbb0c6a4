import SallyportConfiguration

extension Option {
  static func lifetime(default usual: String) -> Option {
    Option(flag: "--lifetime", valueName: "DURATION", help: "How long it lasts, as in 12h or 30d (default: \(usual))")
  }
}

extension Arguments {
  func seconds(of option: Option) throws(CommandFailure) -> Int? {
    guard let text = value(of: option) else { return nil }
    guard let count = SallyportConfiguration.seconds(inDuration: text), count > 0 else {
      throw usageError("\(option.flag) takes a whole number and one of s, m, h or d, as in 7d, and not \(text.quoted)")
    }
    return count
  }
}
