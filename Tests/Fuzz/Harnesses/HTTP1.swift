import SallyportWire

/// A harness that reads a connection's bytes as the gateway does, and then reads again what it would send to the next
/// hop.
struct HTTP1Harness {
  private enum Head {
    case request(RequestHead)
    case response(ResponseHead)
  }

  /// The parts of a message that must survive a hop.
  private struct Message: Equatable {
    var start: [[UInt8]]
    var fields: [[UInt8]]
    var body: [UInt8] = []
    var trailers: [[UInt8]] = []
  }

  private struct Reading {
    var messages: [Message] = []
    var ends: [Int] = []
    var forwarded: [[UInt8]] = []
    var error: MessageError?
  }

  /// The size limit of a head, which is low enough for the fuzzer to reach.
  private static let limit = 700
  /// The one pool for all inputs. A pool never frees its blocks.
  private nonisolated(unsafe) static let pool = BlockPool()

  func requests(_ input: [UInt8]) throws {
    try check(input, answering: nil)
  }

  func responses(_ input: [UInt8]) throws {
    for method in [Method.get, .head, .connect] { try check(input, answering: method) }
  }

  private func check(_ input: [UInt8], answering method: Method?) throws {
    let whole = try read(input, cuts: [input.count], answering: method, limit: Self.limit)
    let split = try read(input, cuts: input.cuts, answering: method, limit: Self.limit)
    try require(
      whole.messages == split.messages && whole.ends == split.ends && whole.error == split.error,
      "input means the same however it is split")
    for (message, sent) in zip(whole.messages, whole.forwarded) where !sent.isEmpty {
      let next = try read(sent, cuts: [sent.count], answering: method, limit: .max)
      try require(next.messages == [message] && next.ends == [sent.count], "the next hop reads the same one message")
      try require(next.forwarded == [sent], "a second hop changes nothing")
    }
  }

  private func read(_ input: [UInt8], cuts: [Int], answering method: Method?, limit: Int) throws -> Reading {
    var reading = Reading()
    var scanner = HeadScanner()
    var offset = 0
    var current: (head: Head, decoder: BodyDecoder)?
    var body: [UInt8] = []
    func finish(_ head: Head, trailers: Fields?) throws {
      var message = try meaning(of: head)
      message.body = body
      message.trailers = try trailers.map(lines) ?? []
      reading.messages.append(message)
      reading.ends.append(offset)
      reading.forwarded.append(try encode(head, body: body, trailers: trailers, answering: method))
      current = nil
      body = []
    }
    do {
      for cut in cuts {
        let arrived = input.span.extracting(first: cut)
        reading: while true {
          if current == nil {
            let rest = arrived.extracting(droppingFirst: offset)
            guard case .complete(let length) = try scanner.scan(rest, limit: limit) else { break }
            let (head, framing) = try parse(rest.extracting(first: length), answering: method)
            current = (head, BodyDecoder(framing, trailerLimit: limit, isOfResponse: method != nil))
            offset += length
          }
          switch try current?.decoder.decode(arrived, at: &offset) {
          case .data(let range): body += input[range]
          case .end(let trailers): if let head = current?.head { try finish(head, trailers: trailers) }
          default: break reading
          }
        }
      }
    } catch let error as MessageError {
      reading.error = error
    }
    if let (head, decoder) = current, decoder.endsWithConnection { try finish(head, trailers: nil) }
    return reading
  }

  private func parse(_ text: Bytes, answering method: Method?) throws -> (Head, Framing) {
    guard let method else {
      let (head, options) = try RequestHead.parse(text)
      return (.request(head), options.framing)
    }
    let (head, options) = try ResponseHead.parse(text, answering: method)
    return (.response(head), options.framing)
  }

  private func meaning(of head: Head) throws -> Message {
    switch head {
    case .request(let head):
      if let trace = TraceID(in: head.fields), let value = head.fields.first(.traceparent) {
        try require(Array(head.fields[value])[3..<35].elementsEqual(trace.hex.utf8), "a trace keeps its digits")
      }
      let offers = head.upgrade?.utf8.split { $0 == UInt8(ascii: ",") || $0.isBlank } ?? []
      try require(!offers.contains { $0.elementsEqual("h2c".utf8) }, "no server is offered HTTP/2")
      let start = [Array(head.methodName), Array(head.authority), Array(head.path)]
      return Message(start: start + [Array("\(head.upgrade ?? "")".utf8)], fields: try lines(of: head.fields))
    case .response(let head):
      return Message(start: [Array("\(head.status) \(head.upgrade ?? "")".utf8)], fields: try lines(of: head.fields))
    }
  }

  private func lines(of fields: Fields) throws -> [[UInt8]] {
    try fields.all.map { field in
      let name = Array(fields[field.name])
      let value = Array(fields[field.value])
      try require(!name.isEmpty && name.allSatisfy(\.isTokenCharacter), "a name is a token")
      try require(!value.contains { $0 == 0 || $0 == 10 || $0 == 13 }, "a value stays on its line")
      let lowercase = name.map(\.lowercased)
      try require(
        !lowercase.elementsEqual("content-length".utf8) && !lowercase.elementsEqual("transfer-encoding".utf8),
        "only the encoder writes the framing")
      return name + [.colon] + value
    }
  }

  /// Returns the message as it is forwarded. It is empty for a request that names no server, which is never forwarded.
  private func encode(_ head: Head, body: [UInt8], trailers: Fields?, answering method: Method?) throws -> [UInt8] {
    var output = ByteQueue(pool: Self.pool)
    var options = ConnectionOptions.closing
    let framing: Framing
    switch head {
    case .request(let head):
      guard head.target != nil else { return [] }
      framing = head.encode(forProxy: true, into: &output)
    case .response(let head): framing = head.encode(answering: method ?? .get, options: &options, into: &output)
    }
    let text = Array(output.bytes)
    try require(
      text.indices.dropFirst().allSatisfy { (text[$0 - 1] == 13) == (text[$0] == 10) }, "every line ends in CRLF")
    guard framing == .chunked else { return text + body }
    if !body.isEmpty {
      output.append(number: body.count, radix: 16)
      output.append("\r\n")
      output.append(body.span)
      output.append("\r\n")
    }
    (trailers ?? Fields()).encodeAsLastChunk(into: &output)
    return Array(output.bytes)
  }
}
