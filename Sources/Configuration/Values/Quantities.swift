import SallyportWire

/// The suffixes that a kind of quantity is written with.
struct Units {
  static let count = Units(noun: "a whole number", scale: [("", 1)])
  static let bytes = Units(
    noun: "a size", scale: [("", 1), ("B", 1), ("KiB", 1 << 10), ("MiB", 1 << 20), ("GiB", 1 << 30)])
  static let milliseconds = Units(
    noun: "a duration", scale: [("ms", 1), ("s", 1000), ("m", 60_000), ("h", 3_600_000), ("d", 86_400_000)])

  let noun: String
  /// The suffixes with their factors, smallest first.
  let scale: [(suffix: String, factor: Int)]

  /// Parses digits and a suffix. Returns nil for anything else, or for more than an `Int` holds.
  func value(of text: String) -> Int? {
    let digits = text.prefix { $0.isASCII && $0.isNumber }
    let suffix = text.dropFirst(digits.count).drop { $0 == " " }.lowercased()
    guard let number = Int(digits), let unit = scale.first(where: { $0.suffix.lowercased() == suffix }) else {
      return nil
    }
    let (value, overflowed) = number.multipliedReportingOverflow(by: unit.factor)
    return overflowed ? nil : value
  }

  func text(for value: Int) -> String {
    let unit = scale.last { $0.factor <= value && value.isMultiple(of: $0.factor) } ?? scale[0]
    return "\(value / unit.factor)\(unit.suffix)"
  }

  fileprivate func phrase(for range: ClosedRange<Int>) -> String {
    "\(noun) from \(text(for: range.lowerBound)) to \(text(for: range.upperBound))"
  }

  fileprivate var advice: String {
    let suffixes = scale.map(\.suffix).filter { !$0.isEmpty }.joined(separator: ", ")
    return suffixes.isEmpty ? "write one in plain digits" : "write a whole number and one of \(suffixes)"
  }
}

extension Setting {
  func integer(in range: ClosedRange<Int>, units: Units = .count) throws(Diagnostic) -> Int {
    guard let value = units.value(of: try text()), range.contains(value) else {
      throw invalid(units.phrase(for: range), fix: units.advice)
    }
    return value
  }

  /// Reads a rate per second, with or without `/s`. Returns nil for `off`.
  func rate(in range: ClosedRange<Int>, units: Units) throws(Diagnostic) -> Int? {
    if (try? flag()) == false { return nil }
    let text = try keyword()
    guard let value = units.value(of: text.hasSuffix("/s") ? String(text.dropLast(2)) : text), range.contains(value)
    else { throw invalid("\(units.phrase(for: range)) a second", fix: "\(units.advice), or off for no limit") }
    return value
  }

  func seconds(atLeast least: Int = 1) throws(Diagnostic) -> Int {
    try integer(in: least * 1000...3650 * 86_400_000, units: .milliseconds) / 1000
  }

  func interval(allowingZero: Bool) throws(Diagnostic) -> Interval {
    let year = 365 * 86_400_000
    return .milliseconds(try integer(in: (allowingZero ? 0 : 1)...year, units: .milliseconds))
  }
}
