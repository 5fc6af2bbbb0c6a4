/// How an HTTP/1 body ends (RFC 9112 §6).
package enum Framing: Equatable, Sendable {
  case length(Int)
  case chunked
  case untilClose

  /// The framing that the fields declare, if any. Whatever two parsers might read differently is an error.
  static func declared(in fields: Fields) throws(MessageError) -> Framing? {
    let length = fields.contains(.contentLength) ? try length(in: fields) : nil
    guard let coding = fields.first(.transferEncoding) else { return length.map(Framing.length) }
    guard length == nil else { throw .ambiguousFraming }
    // Not as a list, whose empty members count for nothing: to llhttp, `chunked,` ends in another coding.
    guard fields[coding].equals(ignoringCase: "chunked"), fields.all.count(where: { $0.kind == .transferEncoding }) == 1
    else { throw .transferEncoding }
    return .chunked
  }

  /// It may be repeated, in lines or between commas, and never left empty.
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
        (length, start) = (value, end + 1)
      }
    }
    return length
  }

  package var length: Int? {
    if case .length(let length) = self { length } else { nil }
  }
}
