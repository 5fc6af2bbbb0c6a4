extension ResponseHead {
  /// Parses an HTTP/1 head that `HeadScanner` has delimited, in answer to a request with `method`.
  package static func parse(_ text: Bytes, answering method: Method) throws(MessageError) -> (
    ResponseHead, ConnectionOptions
  ) {
    guard let line = try HTTP1Line(in: text, from: 0, allowsRepeatedCR: true) else { throw .startLine }
    let start = try StatusLine(text.extracting(line.content))
    var head = ResponseHead(
      status: start.status, fields: try FieldParser.parse(text, from: line.next, leniency: .response))
    head.reasonRange = start.reason
    head.isHTTP10 = start.isHTTP10

    var framing = Framing.untilClose
    var isCanonical = start.isCanonical
    if head.opensTunnel(for: method) {
      // A folded value still has its line break in `text`, so it is read from the fields.
      head.upgrade = head.fields.first(.upgrade).map { String(head.fields[$0]) }
    } else {
      let forbidsBody = head.forbidsBody(for: method)
      let declared: Framing?
      do {
        declared = try Framing.declared(in: head.fields)
      } catch {
        guard !head.isInterim else { throw error }
        // A response that can have no body ends with its head, whatever its headers say.
        declared = forbidsBody ? nil : try Framing.ignoringRedundantCodings(in: head.fields, after: error)
        isCanonical = false
      }
      // Some parsers read an interim response's body, and others take it for the next head.
      if head.isInterim, let declared, declared != .length(0) { throw .ambiguousFraming }
      head.contentLength = head.isInterim || head.status == 204 ? nil : declared?.length
      framing = forbidsBody ? .length(0) : declared ?? .untilClose
    }
    head.hasBody = framing != .length(0)

    var options = try ConnectionOptions(consuming: &head.fields, isHTTP10: start.isHTTP10, framing: framing)
    // A sender that frames its messages oddly can't be trusted to end them where we think, so nothing may follow on its
    // connection. RFC 9112 §6.1 says so of chunks in HTTP/1.0.
    if !isCanonical || framing == .untilClose || (start.isHTTP10 && framing == .chunked) { options.keepsAlive = false }
    options.idleSeconds = head.fields.keepAliveTimeout
    head.fields.removeHopByHopFields()
    return (head, options)
  }
}

/// The first line of a response, read as leniently as curl and browsers do.
private struct StatusLine {
  let status: Int
  let reason: Range<Int>
  let isHTTP10: Bool
  /// Whether the version is spelt `HTTP/1.x`, as opposed to `http/1.1`, `HTTP/1` or `HTTP/2.0`.
  let isCanonical: Bool

  init(_ line: Bytes) throws(MessageError) {
    var versionEnd = 0
    while versionEnd < line.count, !line[versionEnd].isBlank { versionEnd += 1 }
    let version = line.extracting(first: versionEnd)
    let hasMinor = version.count == 8 && version[6] == UInt8(ascii: ".") && version[7].isDigit
    guard version.starts(ignoringCaseWith: "http/1") || version.starts(ignoringCaseWith: "http/2"),
      hasMinor || version.count == 6
    else { throw .startLine }

    let rest = line.trimming(versionEnd..<line.count)
    let codeEnd = rest.lowerBound + 3
    guard rest.count == 3 || (rest.count > 3 && !line[codeEnd].isDigit),
      let code = line.extracting(rest.lowerBound..<codeEnd).decimalValue, code >= 100
    else { throw .startLine }
    status = code
    reason = line.trimming(codeEnd..<rest.upperBound)
    isCanonical = version.starts(with: "HTTP/1.")
    isHTTP10 = version.equals(ignoringCase: "http/1.0")
  }
}

extension Fields {
  /// The `timeout` parameter of `Keep-Alive`: the idle seconds after which the server closes the connection.
  fileprivate var keepAliveTimeout: Int? {
    var seconds: Int?
    forEachMember(of: .keepAlive) { parameter in
      guard parameter.starts(ignoringCaseWith: "timeout"), let equals = parameter.firstIndex(of: UInt8(ascii: "="))
      else { return }
      var start = equals + 1
      while start < parameter.count, parameter[start].isBlank || parameter[start] == UInt8(ascii: "\"") { start += 1 }
      var end = start
      while end < parameter.count, parameter[end].isDigit { end += 1 }
      seconds = parameter.extracting(start..<end).decimalValue
    }
    return seconds
  }
}
