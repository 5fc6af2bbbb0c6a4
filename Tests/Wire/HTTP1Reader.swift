import SallyportWire

/// A whole HTTP/1 message in a form that tests can compare.
struct Message: Equatable {
  var start = ""
  var fields: [String] = []
  var body: [UInt8] = []
  var trailers: [String] = []
  var keepsAlive = true
  var rest: [UInt8] = []
}

extension Fields {
  var lines: [String] { all.map { "\(String(self[$0.name])): \(String(self[$0.value]))" } }
}

/// A reader that drives the scanner, a parser and the body decoder as a connection does.
enum HTTP1Reader {
  static let limit = 2048

  /// Reads one message, or returns nil if it is incomplete. Without `method`, the pieces are a request.
  static func read(_ pieces: [[UInt8]], answering method: Method? = nil) throws(MessageError) -> Message? {
    var message = Message()
    var scanner = HeadScanner()
    var unread = [UInt8]()
    var decoder: BodyDecoder?
    for (index, piece) in pieces.enumerated() {
      var input = unread + piece
      if decoder == nil, case .complete(let length) = try scanner.scan(input.span, limit: limit) {
        let options = try parse(Array(input[..<length]), answering: method, into: &message)
        decoder = BodyDecoder(options.framing, trailerLimit: limit, isOfResponse: method != nil)
        input.removeFirst(length)
      }
      var offset = 0
      decoding: while let step = try decoder?.decode(input.span, at: &offset) {
        switch step {
        case .data(let range): message.body += input[range]
        case .needMore: break decoding
        case .end(let trailers):
          message.trailers = trailers?.lines ?? []
          message.rest = Array(input[offset...]) + Array(pieces[(index + 1)...].joined())
          return message
        }
      }
      unread = Array(input[offset...])
    }
    return decoder?.endsWithConnection == true ? message : nil
  }

  /// Returns the results of reading `text` whole, and again byte by byte.
  static func results(of text: String, answering method: Method? = nil) -> [Result<Message?, MessageError>] {
    [[Array(text.utf8)], text.utf8.map { [$0] }].map { pieces in
      Result { () throws(MessageError) in try read(pieces, answering: method) }
    }
  }

  private static func parse(_ text: [UInt8], answering method: Method?, into message: inout Message)
    throws(MessageError) -> ConnectionOptions
  {
    let options: ConnectionOptions
    if let method {
      let head: ResponseHead
      (head, options) = try ResponseHead.parse(text.span, answering: method)
      message.start = "\(head.status) \(String(head.reason))"
      message.fields = head.fields.lines
    } else {
      let head: RequestHead
      (head, options) = try RequestHead.parse(text.span)
      let words = [
        String(head.methodName), head.scheme?.rawValue, String(head.authority), String(head.path), head.upgrade,
      ]
      message.start = words.compactMap { $0 }.filter { !$0.isEmpty }.joined(separator: " ")
      message.fields = head.fields.lines
    }
    message.keepsAlive = options.keepsAlive
    return options
  }
}
