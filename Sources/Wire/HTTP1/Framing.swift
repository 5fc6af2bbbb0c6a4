/// The way in which the end of an HTTP/1 body is marked (RFC 9112 §6).
package enum Framing: Equatable, Sendable {
  case length(Int)
  case chunked
  case untilClose

  /// Returns the framing that the headers declare, if any. Whatever two parsers might read differently is an error.
  static func declared(in fields: Fields) throws(MessageError) -> Framing? {
    let length = fields.contains(.contentLength) ? try length(in: fields) : nil
    guard let coding = fields.first(.transferEncoding) else { return length.map(Framing.length) }
    guard length == nil else { throw .ambiguousFraming }
    // Not as a list, whose empty members count for nothing: to llhttp, `chunked,` ends in another coding.
    guard fields[coding].equals(ignoringCase: "chunked"), fields.all.count(where: { $0.kind == .transferEncoding }) == 1
    else { throw .transferEncoding }
    return .chunked
  }

  /// Returns the framing of a response whose `Transfer-Encoding` has codings that change nothing: `identity`, which old
  /// servers send, or a second `chunked`, which a careless proxy adds without chunking again. Any other defect throws
  /// `error`.
  static func ignoringRedundantCodings(in fields: Fields, after error: MessageError) throws(MessageError) -> Framing? {
    var isChunked = false
    for range in fields.values(.transferEncoding) {
      for member in Array(fields[range]).split(separator: UInt8(ascii: ","), omittingEmptySubsequences: false) {
        let bytes = Array(member)
        let coding = bytes.span.extracting(bytes.span.trimming(bytes.indices))
        if coding.equals(ignoringCase: "chunked") {
          isChunked = true
        } else if isChunked || !coding.equals(ignoringCase: "identity") {
          throw error
        }
      }
    }
    let length = try length(in: fields)
    if isChunked {
      guard length == nil else { throw error }
      return .chunked
    }
    // A server that names a coding and keeps the connection open may mean chunks after all.
    guard length != nil || fields.containsMember("close", in: .connection) else { throw error }
    return length.map(Framing.length)
  }

  /// Parses `Content-Length`. The same value may be repeated, on several lines or between commas, but none may be
  /// empty.
  private static func length(in fields: Fields) throws(MessageError) -> Int? {
    var length: Int?
    for field in fields.all where field.kind == .contentLength {
      let list = fields[field.value]
      var start = 0
      while start <= list.count {
        let end = list.firstIndex(of: UInt8(ascii: ","), from: start) ?? list.count
        guard let value = list.extracting(list.trimming(start..<end)).decimalValue, value == length ?? value else {
          throw .contentLength
        }
        length = value
        start = end + 1
      }
    }
    return length
  }

  package var length: Int? {
    if case .length(let length) = self { length } else { nil }
  }
}
