/// A parser of a header whose value is a structured dictionary (RFC 8941 §4.2.2). It checks the whole syntax, and
/// decodes only integers and booleans.
struct StructuredDictionary {
  enum Value: Equatable {
    case integer(Int)
    case boolean(Bool)
    /// A decimal, a string, a token, a byte sequence or an inner list.
    case other

    var integer: Int? { if case .integer(let number) = self { number } else { nil } }
  }

  fileprivate struct SyntaxError: Error {}

  private var rest: ArraySlice<UInt8>

  /// Visits the members in order, without their parameters, and returns whether the text is valid. Of members with the
  /// same key, the last one counts.
  static func parse(_ text: some Sequence<UInt8>, visit: (_ key: ArraySlice<UInt8>, Value) -> Void) -> Bool {
    var parser = StructuredDictionary(rest: ArraySlice(text))
    return (try? parser.readMembers(visit)) != nil
  }

  private mutating func readMembers(_ visit: (ArraySlice<UInt8>, Value) -> Void) throws(SyntaxError) {
    skipSpaces()
    while !rest.isEmpty {
      let key = try readKey()
      var value: Value = .boolean(true)
      if skip("=") { value = try skip("(") ? readInnerList() : readBareItem() }
      try skipParameters()
      visit(key, value)
      read(while: \.isBlank)
      if rest.isEmpty { return }
      try require(skip(","))
      read(while: \.isBlank)
      try require(!rest.isEmpty)
    }
  }

  private mutating func readKey() throws(SyntaxError) -> ArraySlice<UInt8> {
    let key = read { ($0.isLetter && !$0.isUppercase) || $0.isDigit || "_-.*".utf8.contains($0) }
    try require(key.first?.isLetter == true || key.first == UInt8(ascii: "*"))
    return key
  }

  private mutating func skipParameters() throws(SyntaxError) {
    while skip(";") {
      skipSpaces()
      _ = try readKey()
      if skip("=") { _ = try readBareItem() }
    }
  }

  /// Reads an inner list after its opening parenthesis.
  private mutating func readInnerList() throws(SyntaxError) -> Value {
    skipSpaces()
    while !skip(")") {
      _ = try readBareItem()
      try skipParameters()
      try require(rest.first == .space || rest.first == UInt8(ascii: ")"))
      skipSpaces()
    }
    return .other
  }

  private mutating func readBareItem() throws(SyntaxError) -> Value {
    if skip("?") {
      let isTrue = skip("1")
      try require(isTrue || skip("0"))
      return .boolean(isTrue)
    } else if skip("\"") {
      try skipString()
    } else if skip(":") {
      read { $0.isLetter || $0.isDigit || "+/=".utf8.contains($0) }
      try require(skip(":"))
    } else if rest.first?.isLetter == true || rest.first == UInt8(ascii: "*") {
      read { $0.isTokenCharacter || ":/".utf8.contains($0) }
    } else {
      return try readNumber()
    }
    return .other
  }

  /// Skips a string after its opening quote.
  private mutating func skipString() throws(SyntaxError) {
    while !skip("\"") {
      if skip("\\") {
        try require(skip("\"") || skip("\\"))
      } else {
        try require((UInt8.space..<0x7F).contains(rest.popFirst() ?? 0))
      }
    }
  }

  private mutating func readNumber() throws(SyntaxError) -> Value {
    let sign = skip("-") ? -1 : 1
    let digits = read(while: \.isDigit)
    if skip(".") {
      let fraction = read(while: \.isDigit)
      try require((1...12).contains(digits.count) && (1...3).contains(fraction.count))
      return .other
    }
    guard digits.count <= 15, let magnitude = digits.span.decimalValue else { throw SyntaxError() }
    return .integer(sign * magnitude)
  }

  @discardableResult private mutating func read(while isWanted: (UInt8) -> Bool) -> ArraySlice<UInt8> {
    let bytes = rest.prefix(while: isWanted)
    rest = rest[bytes.endIndex...]
    return bytes
  }

  private mutating func skipSpaces() {
    read { $0 == .space }
  }

  /// Skips the next byte if it is this character, and returns whether it was.
  private mutating func skip(_ character: Unicode.Scalar) -> Bool {
    guard rest.first == UInt8(ascii: character) else { return false }
    rest.removeFirst()
    return true
  }
}

private func require(_ condition: Bool) throws(StructuredDictionary.SyntaxError) {
  guard condition else { throw StructuredDictionary.SyntaxError() }
}
