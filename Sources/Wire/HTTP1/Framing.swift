/// How an HTTP/1 body ends (RFC 9112 §6).
package enum Framing: Equatable, Sendable {
  case length(Int)
  case chunked
  case untilClose

  /// The framing that the fields declare, if any. Whatever two parsers might read differently is an error.
  static func declared(in fields: Fields) throws(MessageError) -> Framing? {
    var length: Int?
    try fields.forEachMember(of: .contentLength) { member throws(MessageError) in
      guard let value = member.decimalValue, value == length ?? value else { throw .contentLength }
      length = value
    }
    guard length != nil || !fields.contains(.contentLength) else { throw .contentLength }
    guard fields.contains(.transferEncoding) else { return length.map(Framing.length) }
    guard length == nil else { throw .ambiguousFraming }

    var codings = 0
    fields.forEachMember(of: .transferEncoding) { _ in codings += 1 }
    guard codings == 1, fields.lists("chunked", in: .transferEncoding) else { throw .transferEncoding }
    return .chunked
  }

  package var length: Int? {
    if case .length(let length) = self { length } else { nil }
  }
}
