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
    guard text.firstIndex(of: 0) == nil else { throw .fieldValue }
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
        var colon = start
        while colon < line.content.upperBound, text[colon].isTokenCharacter { colon += 1 }
        guard colon > start, text[colon] == .colon else { throw .fieldName }
        guard fields.all.count < Fields.countLimit else { throw .tooManyFields }
        fields.append(name: start..<colon, value: text.trimming(colon + 1..<line.content.upperBound))
      }
      start = line.next
    }
    return fields
  }

  /// Extends the last value over a continuation line, with spaces for the line break.
  private static func unfold(_ continuation: Range<Int>, into fields: inout Fields) throws(MessageError) {
    guard let last = fields.all.last, !last.kind.belongsToOneHop else { throw .fieldValue }
    guard !continuation.isEmpty else { return }
    for index in last.value.upperBound..<continuation.lowerBound { fields.storage[index] = .space }
    let start = last.value.isEmpty ? continuation.lowerBound : last.value.lowerBound
    fields.all[fields.all.count - 1].value = start..<continuation.upperBound
  }
}

/// One line that ends in CRLF or LF and has no other CR.
struct Line {
  let content: Range<Int>
  let next: Int

  var endsWithCR: Bool { next - content.upperBound == 2 }

  init?(in text: Bytes, from start: Int) throws(MessageError) {
    guard let lineFeed = text.firstIndex(of: .lineFeed, from: start) else { return nil }
    let end = text.extracting(first: lineFeed).firstIndex(of: .carriageReturn, from: start) ?? lineFeed
    guard lineFeed - end <= 1 else { throw .fieldValue }
    (content, next) = (start..<end, lineFeed + 1)
  }
}
