/// The parser of a `SchemaPattern`. Its syntax is a part of that of ECMA-262's regular expressions.
struct PatternParser {
  struct Failure: Error {
    let fix: String
  }

  private typealias Node = SchemaPattern.Node
  private typealias Ranges = [ClosedRange<UInt32>]

  private static let lengthLimit = 2000
  private static let depthLimit = 20
  private static let lineBreaks: Ranges = [0x0A...0x0A, 0x0D...0x0D, 0x2028...0x2029]
  /// The classes `\d`, `\w` and `\s`. A capital letter means all other characters.
  private static let classes: [String: Ranges] = [
    "d": [0x30...0x39],
    "w": [0x30...0x39, 0x41...0x5A, 0x5F...0x5F, 0x61...0x7A],
    "s": [0x09...0x0D, 0x2000...0x200A, 0x2028...0x2029]
      + [0x20, 0xA0, 0x1680, 0x202F, 0x205F, 0x3000, 0xFEFF].map { $0...$0 },
  ]
  private static let controlCharacters: [Unicode.Scalar: UInt32] = ["t": 9, "n": 10, "v": 11, "f": 12, "r": 13]

  private var rest: ArraySlice<Unicode.Scalar>

  static func parse(_ source: String) throws(Failure) -> SchemaPattern.Node {
    var parser = PatternParser(rest: ArraySlice(source.unicodeScalars))
    guard parser.rest.count <= lengthLimit else { throw Failure(fix: "shorten it to \(lengthLimit) characters") }
    let root = try parser.alternatives(depth: 0)
    guard parser.rest.isEmpty else { throw Failure(fix: "remove the `)` that closes no group") }
    return root
  }

  private mutating func alternatives(depth: Int) throws(Failure) -> Node {
    guard depth <= Self.depthLimit else { throw Failure(fix: "nest at most \(Self.depthLimit) groups") }
    var branches: [Node] = []
    repeat {
      var nodes: [Node] = []
      while let next = rest.first, next != "|", next != ")" {
        rest.removeFirst()
        let node = try atom(startingWith: next, depth: depth)
        nodes.append(try quantifier().map { .repetition(node, $0) } ?? node)
      }
      branches.append(.sequence(nodes))
    } while take("|")
    return .alternatives(branches)
  }

  private mutating func atom(startingWith first: Unicode.Scalar, depth: Int) throws(Failure) -> Node {
    switch first {
    case "^": .start
    case "$": .end
    case ".": .character(Self.complement(of: Self.lineBreaks))
    case "[": .character(try characterClass())
    case "\\": .character(try escape())
    case "(": try group(depth: depth + 1)
    case "*", "+", "?", "{":
      throw Failure(fix: "write `\\\(first)` for that character, or put what it repeats before it")
    default: .character([first.value...first.value])
    }
  }

  private mutating func group(depth: Int) throws(Failure) -> Node {
    let isNegated = take("?!")
    let isLookahead = isNegated || take("?=")
    guard isLookahead || take("?:") || rest.first != "?" else {
      throw Failure(fix: "begin a group with `(`, `(?:`, `(?=` or `(?!`")
    }
    let inner = try alternatives(depth: depth)
    guard take(")") else { throw Failure(fix: "close each group with `)`") }
    return isLookahead ? .lookahead(inner, isNegated: isNegated) : inner
  }

  private mutating func quantifier() throws(Failure) -> ClosedRange<Int>? {
    let counts: ClosedRange<Int>
    if take("*") {
      counts = 0...Int.max
    } else if take("+") {
      counts = 1...Int.max
    } else if take("?") {
      counts = 0...1
    } else if take("{") {
      let least = number()
      let most = take(",") ? (rest.first == "}" ? Int.max : number()) : least
      guard let least, let most, least <= most, take("}") else {
        throw Failure(fix: "write a count as `{2}`, `{2,}` or `{2,5}`, and `\\{` for that character")
      }
      counts = least...most
    } else {
      return nil
    }
    // A lazy quantifier matches the same texts.
    _ = take("?")
    return counts
  }

  private mutating func characterClass() throws(Failure) -> Ranges {
    let isNegated = take("^")
    var ranges: Ranges = []
    while !take("]") {
      let low = try classMember()
      guard let first = Self.onlyCharacter(in: low), !rest.starts(with: "-]".unicodeScalars), take("-") else {
        ranges += low
        continue
      }
      guard let last = Self.onlyCharacter(in: try classMember()), first <= last else {
        throw Failure(fix: "write a range from its lower character to its higher one, and `\\-` for a hyphen")
      }
      ranges.append(first...last)
    }
    return isNegated ? Self.complement(of: ranges) : ranges
  }

  private mutating func classMember() throws(Failure) -> Ranges {
    guard !rest.starts(with: "[:".unicodeScalars) else {
      throw Failure(fix: "write `[a-zA-Z]` in place of `[[:alpha:]]`")
    }
    guard let next = rest.popFirst() else { throw Failure(fix: "close each class with `]`") }
    return next == "\\" ? try escape() : [next.value...next.value]
  }

  /// Reads what follows a backslash.
  private mutating func escape() throws(Failure) -> Ranges {
    guard let letter = rest.popFirst() else { throw Failure(fix: #"write `\\` for a backslash"#) }
    if let ranges = Self.classes[String(letter).lowercased()] {
      return letter.properties.isUppercase ? Self.complement(of: ranges) : ranges
    }
    if let code = Self.controlCharacters[letter] { return [code...code] }
    if let count = ["x": 2, "u": 4][letter] {
      let digits = String(rest.prefix(count).filter(\.properties.isASCIIHexDigit).map(Character.init))
      guard digits.count == count, let code = UInt32(digits, radix: 16), Unicode.Scalar(code) != nil else {
        throw Failure(fix: "write the character itself, or \(count) hexadecimal digits after `\\\(letter)`")
      }
      rest.removeFirst(count)
      return [code...code]
    }
    guard !letter.properties.isAlphabetic, !Character(letter).isNumber else {
      throw Failure(fix: "write it without `\\\(letter)`")
    }
    return [letter.value...letter.value]
  }

  private mutating func number() -> Int? {
    let digits = rest.prefix { ("0"..."9").contains($0) }
    rest.removeFirst(digits.count)
    return Int(String(digits.map(Character.init)))
  }

  private mutating func take(_ text: String) -> Bool {
    guard rest.starts(with: text.unicodeScalars) else { return false }
    rest.removeFirst(text.unicodeScalars.count)
    return true
  }

  private static func onlyCharacter(in ranges: Ranges) -> UInt32? {
    ranges.count == 1 && ranges[0].count == 1 ? ranges[0].lowerBound : nil
  }

  private static func complement(of ranges: Ranges) -> Ranges {
    var gaps: Ranges = []
    var next: UInt32 = 0
    for range in ranges.sorted(by: { $0.lowerBound < $1.lowerBound }) {
      if next < range.lowerBound { gaps.append(next...range.lowerBound - 1) }
      next = max(next, range.upperBound + 1)
    }
    return gaps + [next...UInt32(Int32.max)]
  }
}
