import SallyportWire
import TestSupport
import Testing

@Suite struct HTTP1PropertyTests {
  static let letters = Array("abcXYZ-019".utf8)
  static let syntax = Array("\r\n\r\n \t:;,0159aF\"".utf8)

  /// Returns a random valid request, and what it means.
  func request(_ random: inout SeededGenerator) -> (text: [UInt8], meaning: Message) {
    func word() -> String { String(decoding: random.bytes(1...12, from: Self.letters), as: UTF8.self) }
    let path = "/" + word()
    var meaning = Message(start: "PUT http a.test \(path)", body: random.bytes(0...400))
    meaning.fields = (0..<random.number(0...6)).map { _ in "X-\(word()): \(word()) \(word())" }
    var text = Array(("PUT http://a.test\(path) HTTP/1.1\r\n" + meaning.fields.map { $0 + "\r\n" }.joined()).utf8)
    guard random.number(0...1) == 0 else {
      return (text + "Content-Length: \(meaning.body.count)\r\n\r\n".utf8 + meaning.body, meaning)
    }
    text += "Transfer-Encoding: chunked\r\n\r\n".utf8
    for chunk in random.split(meaning.body) {
      text += "\(String(chunk.count, radix: 16))\r\n".utf8
      text += chunk + [13, 10]
    }
    meaning.trailers = (0..<random.number(0...2)).map { _ in "X-\(word()): \(word())" }
    return (text + ("0\r\n" + meaning.trailers.map { $0 + "\r\n" }.joined() + "\r\n").utf8, meaning)
  }

  @Test func aRequestMeansTheSameHoweverItIsSplit() throws {
    for seed in 0..<300 {
      var random = SeededGenerator(seed: seed)
      let (text, meaning) = request(&random)
      #expect(try HTTP1Reader.read(random.split(text)) == meaning, "seed \(seed)")
      #expect(try HTTP1Reader.read([text.dropLast(random.number(1...text.count))]) == nil, "seed \(seed)")
    }
  }

  @Test func damagedInputGetsOneVerdictHoweverItIsSplit() {
    var refusals = 0
    for seed in 0..<1500 {
      var random = SeededGenerator(seed: seed)
      let isResponse = seed.isMultiple(of: 3)
      var text = request(&random).text
      if isResponse { text = Array("HTTP/1.1 200 OK\r".utf8) + text.drop { $0 != 10 } }
      text = random.mutate(Array(text.prefix(200)), favouring: Self.syntax) + text.dropFirst(200)
      let verdicts = [[text], random.split(text)].map { pieces in
        Result { () throws(MessageError) in try HTTP1Reader.read(pieces, answering: isResponse ? .get : nil) }
      }
      #expect(verdicts[0] == verdicts[1], "seed \(seed)")
      if case .failure = verdicts[0] { refusals += 1 }
    }
    #expect((300...1200).contains(refusals), "the damage should be of both kinds")
  }

  /// Whatever was tolerated on the way in, the next hop gets a head that it can read in only one way.
  @Test func anAcceptedHeadIsWrittenOutWithTheSameMeaning() throws {
    var accepted = 0
    for seed in 0..<1500 {
      var random = SeededGenerator(seed: seed)
      let text = random.mutate(Array(request(&random).text.prefix(300)), favouring: Self.syntax)
      var scanner = HeadScanner()
      guard case .complete(let length) = try scanner.scan(text.span, limit: 1000),
        let (head, options) = try? RequestHead.parse(text.span.extracting(first: length))
      else { continue }
      var output = ByteQueue(pool: BlockPool())
      let framing = head.encode(forProxy: true, into: &output)
      let written = Array(output.bytes)
      let (again, optionsAgain) = try RequestHead.parse(written.span)
      #expect(framing == options.framing && optionsAgain.framing == framing, "seed \(seed)")
      #expect(again.fields.lines == head.fields.lines && String(again.path) == String(head.path), "seed \(seed)")
      #expect(zip(written, written.dropFirst()).allSatisfy { ($0 == 13) == ($1 == 10) }, "seed \(seed)")
      accepted += 1
    }
    #expect(accepted > 300)
  }
}
