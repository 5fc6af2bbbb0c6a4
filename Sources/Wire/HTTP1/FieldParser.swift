/// Reads the field lines of an HTTP/1 head or trailer section (RFC 9112 §5).
enum FieldParser {
  /// What is put up with. The result is always written out afresh, so none of it reaches the next hop.
  enum Leniency {
    /// Every line ends as the start line does.
    case request(endsLinesWithCR: Bool)
    /// Folded lines are joined, and bare LFs may take over from CRLF, as when a server relays a CGI script's fields.
    case response
  }

  /// Parses `text` from `offset` to its first empty line. The result stores all of `text`, at the same offsets.
  static func parse(_ text: Bytes, from offset: Int, leniency: Leniency) throws(MessageError) -> Fields {
    var fields = Fields(storing: text)
    var (start, sawBareLineFeed) = (offset, false)
    while let line = try Line(in: text, from: start) {
      switch leniency {
      case .request(let endsLinesWithCR): guard line.endsWithCR == endsLinesWithCR else { throw .fieldValue }
      case .response: guard !(sawBareLineFeed && line.endsWithCR) else { throw .fieldValue }
      }
      sawBareLineFeed = !line.endsWithCR
      if line.content.isEmpty { break }
      if text[start].isBlank {
        guard case .response = leniency else { throw .fieldValue }
        try unfold(text.trimming(line.content), into: &fields)
      } else {
        var colon = text.scan(from: start) { bytes in
          let isOther =
            (bytes | Bytes.Block(repeating: 0x20)) &- Bytes.Block(repeating: UInt8(ascii: "a"))
            .> Bytes.Block(repeating: 25)
          return isOther .& (bytes .!= Bytes.Block(repeating: UInt8(ascii: "-")))
        }
        while colon < line.content.upperBound, text[colon].isTokenCharacter { colon += 1 }
        guard colon > start, text[colon] == .colon else { throw .fieldName }
        guard fields.all.count < Fields.countLimit else { throw .tooManyFields }
        let value = text.trimming(colon + 1..<line.content.upperBound)
        fields.all.append(Field(kind: FieldName(text.extracting(start..<colon)), name: start..<colon, value: value))
      }
      start = line.next
    }
    return fields
  }

  /// Extends the last value over a continuation line, with spaces for the line break.
  private static func unfold(_ continuation: Range<Int>, into fields: inout Fields) throws(MessageError) {
    guard let last = fields.all.last, !last.kind.belongsToOneHop else { throw .fieldValue }
    guard !continuation.isEmpty else { return }
    fields.all.overwriteText(in: last.value.upperBound..<continuation.lowerBound, with: .space)
    let start = last.value.isEmpty ? continuation.lowerBound : last.value.lowerBound
    fields.all[fields.all.count - 1] = Field(kind: last.kind, name: last.name, value: start..<continuation.upperBound)
  }
}

/// One line that ends in CRLF or LF and has no NUL and no other CR.
struct Line {
  let content: Range<Int>
  let next: Int

  var endsWithCR: Bool { next - content.upperBound == 2 }

  @inline(__always) init?(in text: Bytes, from start: Int) throws(MessageError) {
    var end = text.scan(from: start) { $0 .< Bytes.Block(repeating: .space) }
    while end < text.count, text[end] != .carriageReturn, text[end] != .lineFeed {
      guard text[end] != 0 else { throw .fieldValue }
      end += 1
    }
    let lineFeed = end < text.count && text[end] == .carriageReturn ? end + 1 : end
    guard lineFeed < text.count else { return nil }
    guard text[lineFeed] == .lineFeed else { throw .fieldValue }
    (content, next) = (start..<end, lineFeed + 1)
  }
}
