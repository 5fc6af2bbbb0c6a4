extension ResponseHead {
  /// Parses an HTTP/1 head that `HeadScanner` has delimited, in answer to a request with `method`.
  package static func parse(_ text: Bytes, answering method: Method) throws(MessageError) -> (
    ResponseHead, ConnectionOptions
  ) {
    guard let line = try Line(in: text, from: 0), line.content.count >= 12, text[8] == .space else { throw .startLine }
    let isHTTP10 = try ConnectionOptions.isHTTP10(text.extracting(first: 8))
    let rest = text.trimming(9..<line.content.upperBound)
    let codeEnd = rest.lowerBound + 3
    guard rest.count == 3 || (rest.count > 3 && text[codeEnd].isBlank),
      let status = text.extracting(rest.lowerBound..<codeEnd).decimalValue, status >= 100
    else { throw .startLine }

    var head = ResponseHead(status: status, fields: try FieldParser.parse(text, from: line.next, leniency: .response))
    head.reasonRange = text.trimming(codeEnd..<rest.upperBound)

    var framing = Framing.untilClose
    if head.opensTunnel(for: method) {
      head.upgrade = head.fields.first(.upgrade).map { String(text.extracting($0)) }
    } else {
      let declared = try Framing.declared(in: head.fields)
      // Some parsers read such a body, and others take it for the next head.
      guard !head.isInterim || declared ?? .length(0) == .length(0) else { throw .ambiguousFraming }
      head.contentLength = head.isInterim || status == 204 ? nil : declared?.length
      framing = head.forbidsBody(for: method) ? .length(0) : declared ?? .untilClose
    }
    head.hasBody = framing != .length(0)

    var options = try ConnectionOptions(consuming: &head.fields, isHTTP10: isHTTP10, framing: framing)
    // RFC 9112 §6.1: a chunked HTTP/1.0 message can't be trusted to end where its sender thinks.
    if framing == .untilClose || (isHTTP10 && framing == .chunked) { options.keepsAlive = false }
    head.fields.removeFieldsOfOneHop()
    return (head, options)
  }
}
