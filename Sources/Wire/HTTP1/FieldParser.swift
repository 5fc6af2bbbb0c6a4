/// The parser of HTTP/1 header and trailer lines (RFC 9112 §5).
enum FieldParser {
  /// The deviations from the grammar that are tolerated. The result is always written out afresh, so none of it reaches
  /// the next hop.
  enum Leniency {
    /// Every line must end as the start line does.
    case request(endsLinesWithCR: Bool)
    /// Lines may end in LF or CRLF, as when a server relays a CGI script's headers. A malformed line is repaired or
    /// dropped, unless another parser might find the message's framing in it.
    case response
  }

  /// Parses `text` from `offset` to its first empty line. The result stores all of `text`, at the same offsets.
  static func parse(_ text: Bytes, from offset: Int, leniency: Leniency) throws(MessageError) -> Fields {
    var fields = Fields(storing: text)
    let isResponse = if case .response = leniency { true } else { false }
    var start = offset
    var followsField = false
    var followsBareLineFeed = false
    while let line = try HTTP1Line(in: text, from: start, allowsRepeatedCR: isResponse) {
      if case .request(let endsLinesWithCR) = leniency, line.endsWithCR != endsLinesWithCR { throw .fieldValue }
      if line.content.isEmpty { break }
      let name = start..<endOfName(in: text, on: line)
      if !name.isEmpty, text[name.upperBound] == .colon {
        try add(name: name, colon: name.upperBound, on: line, of: text, to: &fields)
        followsField = true
      } else if !isResponse {
        throw text[start].isBlank ? .fieldValue : .fieldName
      } else if text[start].isBlank, followsField {
        try unfold(text.trimming(line.content), into: &fields)
      } else {
        followsField = try repair(line, name: name, of: text, into: &fields)
        // Text that is not a header, after an LF and before a CRLF, is the rest of a value with an LF in it.
        guard followsField || !(followsBareLineFeed && line.endsWithCR) else { throw .fieldValue }
      }
      followsBareLineFeed = !line.endsWithCR
      start = line.next
    }
    return fields
  }

  /// Returns the index at which the token characters at the start of the line end.
  @inline(__always) private static func endOfName(in text: Bytes, on line: HTTP1Line) -> Int {
    var end = text.scan(from: line.content.lowerBound) { bytes in
      let isOther =
        (bytes | Bytes.Vector(repeating: 0x20)) &- Bytes.Vector(repeating: UInt8(ascii: "a"))
        .> Bytes.Vector(repeating: 25)
      return isOther .& (bytes .!= Bytes.Vector(repeating: UInt8(ascii: "-")))
    }
    while end < line.content.upperBound, text[end].isTokenCharacter { end += 1 }
    return end
  }

  @inline(__always) private static func add(
    name: Range<Int>, colon: Int, on line: HTTP1Line, of text: Bytes, to fields: inout Fields
  ) throws(MessageError) {
    guard fields.all.count < Fields.countLimit else { throw .tooManyFields }
    let value = text.trimming(colon + 1..<line.content.upperBound)
    fields.all.append(Field(kind: FieldName(text.extracting(name)), name: name, value: value))
  }

  /// Keeps a header that has spaces before its colon (RFC 9112 §5.1), and drops any other malformed line. Returns whether
  /// it was kept.
  private static func repair(_ line: HTTP1Line, name: Range<Int>, of text: Bytes, into fields: inout Fields)
    throws(MessageError) -> Bool
  {
    let colon = text.extracting(first: line.content.upperBound).firstIndex(of: .colon, from: name.upperBound)
    let written = text.extracting(name.lowerBound..<(colon ?? line.content.upperBound))
    let letters = Array(written).filter(\.isLetter)
    guard !letters.span.starts(ignoringCaseWith: "contentlength"),
      !letters.span.starts(ignoringCaseWith: "transferencoding")
    else { throw .fieldName }
    guard let colon, !name.isEmpty, text.extracting(name.upperBound..<colon).allSatisfy(\.isBlank) else { return false }
    try add(name: name, colon: colon, on: line, of: text, to: &fields)
    return true
  }

  /// Extends the last value over a continuation line (obs-fold), with spaces for the line break.
  private static func unfold(_ continuation: Range<Int>, into fields: inout Fields) throws(MessageError) {
    guard let last = fields.all.last, last.kind != .contentLength, last.kind != .transferEncoding else {
      throw .fieldValue
    }
    guard !continuation.isEmpty else { return }
    fields.all.overwriteText(in: last.value.upperBound..<continuation.lowerBound, with: .space)
    let start = last.value.isEmpty ? continuation.lowerBound : last.value.lowerBound
    fields.all[fields.all.count - 1] = Field(kind: last.kind, name: last.name, value: start..<continuation.upperBound)
  }
}

/// One line of a head, which ends in CRLF or LF and has no NUL and no other CR.
struct HTTP1Line {
  let content: Range<Int>
  /// The index at which the next line starts.
  let next: Int

  var endsWithCR: Bool { next - content.upperBound > 1 }

  /// - Parameter allowsRepeatedCR: Takes CR CR LF for the end of a line that is not empty, as a script's CRLF comes out
  ///   of Windows' text mode.
  @inline(__always) init?(in text: Bytes, from start: Int, allowsRepeatedCR: Bool = false) throws(MessageError) {
    var end = text.scan(from: start) { $0 .< Bytes.Vector(repeating: .space) }
    while end < text.count, text[end] != .carriageReturn, text[end] != .lineFeed {
      guard text[end] != 0 else { throw .fieldValue }
      end += 1
    }
    var lineFeed = end < text.count && text[end] == .carriageReturn ? end + 1 : end
    while lineFeed < text.count, text[lineFeed] == .carriageReturn, allowsRepeatedCR, end > start { lineFeed += 1 }
    guard lineFeed < text.count else { return nil }
    guard text[lineFeed] == .lineFeed else { throw .fieldValue }
    content = start..<end
    next = lineFeed + 1
  }
}
