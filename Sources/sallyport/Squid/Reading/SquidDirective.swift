import SallyportConfiguration

/// One directive of a squid.conf, with its continuation lines joined.
struct SquidDirective {
  /// Where a directive stands. Locations sort in the order in which Squid reads them.
  struct Location: Hashable, Comparable, CustomStringConvertible {
    let order: Int
    let file: String
    let line: Int
    /// What a note calls the directive. It has no argument that could be a secret.
    let label: String

    var description: String { "\(file):\(line)" }

    static func < (left: Location, right: Location) -> Bool { left.order < right.order }
  }

  /// A word after the directive's name.
  enum Argument {
    case value(String)
    /// The path of a file that has a value on each line.
    case file(String)
  }

  let name: String
  let arguments: [Argument]
  let location: Location

  /// The arguments as plain words, for a directive that takes no files of values.
  var words: [String] {
    arguments.map { argument in
      switch argument {
      case .value(let word), .file(let word): word
      }
    }
  }

  /// Splits a line into words. Returns nil if it has none.
  ///
  /// - Parameters:
  ///   - text: The line.
  ///   - hasQuotedValues: Whether `configuration_includes_quoted_values` is on. If not, quotes name a file.
  ///   - order: How many directives came before it.
  ///   - file: The file's path.
  ///   - line: The number of its first line.
  init?(_ text: String, hasQuotedValues: Bool, order: Int, file: String, line: Int) {
    let arguments = Self.arguments(in: text, hasQuotedValues: hasQuotedValues)
    guard let first = arguments.first else { return nil }
    // A stray line may be the rest of another, with a password in it.
    if case .value(let word) = first, word.utf8.allSatisfy({ Self.nameBytes.contains($0) }) {
      name = word
    } else {
      name = ""
    }
    self.arguments = Array(arguments.dropFirst())
    let shown = self.arguments.prefix(name == "acl" ? 2 : name == "http_access" ? 12 : 0).map { argument in
      if case .value(let word) = argument { word } else { "..." }
    }
    let label = name.isEmpty ? "this line" : ([name] + shown).joined(separator: " ")
    location = Location(order: order, file: file, line: line, label: String(label.prefix(200)))
  }

  private static let nameBytes = Set("abcdefghijklmnopqrstuvwxyz0123456789_.".utf8)

  private static func arguments(in text: String, hasQuotedValues: Bool) -> [Argument] {
    var arguments: [Argument] = []
    var rest = ArraySlice(text.utf8).drop(while: \.isSquidSpace)
    while let first = rest.first, first != UInt8(ascii: "#") {
      let opensParameters = rest.starts(with: "parameters(".utf8)
      if opensParameters { rest = rest.dropFirst("parameters(".utf8.count) }
      if let quote = rest.first, quote == UInt8(ascii: "\"") || quote == UInt8(ascii: "'") {
        rest = rest.dropFirst()
        let word = takeQuoted(from: &rest, upTo: quote, hasEscapes: hasQuotedValues)
        arguments.append(hasQuotedValues && !opensParameters ? .value(word) : .file(word))
        rest = rest.drop { !$0.isSquidSpace }
      } else {
        let word = rest.prefix { !$0.isSquidSpace }
        rest = rest.dropFirst(word.count)
        let text = String(decoding: opensParameters ? word.dropLast() : word, as: UTF8.self)
        arguments.append(opensParameters ? .file(text) : .value(text))
      }
      rest = rest.drop(while: \.isSquidSpace)
    }
    return arguments
  }

  private static func takeQuoted(from rest: inout ArraySlice<UInt8>, upTo quote: UInt8, hasEscapes: Bool) -> String {
    var word: [UInt8] = []
    while let byte = rest.popFirst(), byte != quote {
      word.append(hasEscapes && byte == UInt8(ascii: "\\") ? rest.popFirst() ?? byte : byte)
    }
    return String(decoding: word, as: UTF8.self)
  }
}

extension UInt8 {
  /// Whether the byte parts two words.
  var isSquidSpace: Bool { self == 0x20 || (0x09...0x0D).contains(self) }
}

/// The directives that an import has not carried over, or only in part, and why.
struct ImportNotes {
  struct Note: Encodable {
    let file: String
    let line: Int
    let directive: String
    let reason: String

    var text: String { "\(file):\(line): \(directive): \(reason)".printable }
  }

  private var reasons: [SquidDirective.Location: [String]] = [:]

  mutating func add(_ reason: String, at location: SquidDirective.Location) {
    if reasons[location]?.contains(reason) != true { reasons[location, default: []].append(reason) }
  }

  func has(_ location: SquidDirective.Location) -> Bool { reasons[location] != nil }

  /// One note for each directive, in the order of reading.
  var sorted: [Note] {
    reasons.sorted { $0.key < $1.key }.map { location, reasons in
      Note(file: location.file, line: location.line, directive: location.label, reason: reasons.joined(separator: "; "))
    }
  }
}
