import SallyportDeviceProtocol
import Testing

/// Returns the ways to cut bytes into chunks: whole, byte by byte, and in two at each place.
private func splits(of text: String) -> [[ArraySlice<UInt8>]] {
  let bytes = Array(text.utf8)
  return [[bytes[...]], bytes.map { [$0] }] + bytes.indices.map { [bytes[..<$0], bytes[$0...]] }
}

@Suite struct LineSplitterTests {
  private func lines(in chunks: [ArraySlice<UInt8>], maximumLength: Int = 100) throws -> [String] {
    var splitter = LineSplitter(maximumLength: maximumLength)
    var lines: [ArraySlice<UInt8>] = []
    for chunk in chunks {
      splitter.append(chunk)
      while let line = try splitter.next() { lines.append(line) }
    }
    if let last = splitter.finish() { lines.append(last) }
    return lines.map { String(decoding: $0, as: UTF8.self) }
  }

  @Test(arguments: [
    ("a\nb\r\nc\rd", ["a", "b", "c", "d"]), ("a\r\n", ["a"]), ("\r\r\n\n\r", ["", "", "", ""]), ("", []),
    ("\u{FEFF}é\n\u{FEFF}b", ["é", "\u{FEFF}b"]), ("\u{FEFF}", []), ("a\u{2028}b\u{0B}c", ["a\u{2028}b\u{0B}c"]),
  ])
  func linesAreTheSameHoweverTheyArrive(text: String, expected: [String]) throws {
    for chunks in splits(of: text) { #expect(try lines(in: chunks) == expected) }
  }

  @Test func theLimitIsExactAndNeedsNoLineEnding() throws {
    for chunks in splits(of: "abc\r\ndef") { #expect(try lines(in: chunks, maximumLength: 3) == ["abc", "def"]) }
    for chunks in splits(of: "abcd\n") + splits(of: "a\nabcd") {
      #expect(throws: SizeLimitExceeded.self) { try lines(in: chunks, maximumLength: 3) }
    }
  }
}

@Suite struct ServerSentEventParserTests {
  /// Returns each event as `name|last ID|data`, and the parser as it is afterwards.
  private func parse(_ chunks: [ArraySlice<UInt8>], sizeLimit: Int = 100) throws
    -> (events: [String], parser: ServerSentEventParser)
  {
    var parser = ServerSentEventParser(sizeLimit: sizeLimit)
    var events: [String] = []
    for chunk in chunks {
      parser.append(chunk)
      while let event = try parser.next() {
        let data = String(decoding: event.data, as: UTF8.self)
        events.append("\(event.name.rawValue)|\(parser.lastEventID ?? "-")|\(data)")
      }
    }
    return (events, parser)
  }

  @Test(arguments: [
    ("data: a\ndata:b\r\ndata:  c \rdata\n\n", ["message|-|a\nb\n c \n"]),
    ("\u{FEFF}data: a\r\n\r\ndata: b\r\r", ["message|-|a", "message|-|b"]),
    ("\u{FEFF}\u{FEFF}data: a\n\n", []),
    (": data: a\n\nData: b\n\ndata : c\n\ndata: d: e\n\n", ["message|-|d: e"]),
    ("data\n\ndata\ndata\n\n", ["message|-|", "message|-|\n"]),
    ("event: lost\n\ndata: a\n\nevent: x\ndata: b\n\ndata: c\n\n", ["message|-|a", "x|-|b", "message|-|c"]),
    ("event: x\nevent:\ndata: a\n\n", ["message|-|a"]),
    ("id: 1\n\ndata: a\n\nid: 2\0\ndata: b\n\nid\ndata: c\n\n", ["message|1|a", "message|1|b", "message|-|c"]),
    ("data: cut\n", []),
  ])
  func eventsFollowTheStandardHoweverTheyArrive(text: String, expected: [String]) throws {
    for chunks in splits(of: text) { #expect(try parse(chunks).events == expected) }
  }

  @Test func theIDOfAnEventThatWasCutShortDoesNotCount() throws {
    #expect(try parse([Array("id: 1\ndata: a\n\nid: 2\ndata: b\n".utf8)[...]]).parser.lastEventID == "1")
  }

  @Test(arguments: ["", "-1", "+1", "1.5", " 1", "1s", "99999999999999999999"])
  func aRetryThatIsNotANumberIsIgnored(value: String) throws {
    #expect(try parse([Array("retry: 070\nretry: \(value)\n".utf8)[...]]).parser.retry == 70)
  }

  @Test func manyShortLinesCannotMakeAnEventOverTheLimit() throws {
    let lines = Array(repeating: Array("data\n".utf8)[...], count: 11)
    #expect(try parse(lines + [[10]], sizeLimit: 10).events == ["message|-|" + String(repeating: "\n", count: 10)])
    #expect(throws: SizeLimitExceeded.self) { try parse(lines + [lines[0]], sizeLimit: 10) }
  }

  @Test func dataWithSeveralLinesIsWrittenAsItIsRead() throws {
    let event = ServerSentEvent(.message, id: "7", data: Array("a\n\n b".utf8))
    #expect(try parse([event.bytes[...]]).events == ["message|7|a\n\n b"])
  }
}
