extension RequestHead {
  /// Parses an HTTP/1 head that `HeadScanner` has delimited.
  package static func parse(_ text: Bytes) throws(MessageError) -> (RequestHead, ConnectionOptions) {
    guard let line = try HTTP1Line(in: text, from: 0) else { throw .startLine }
    let startLine = text.extracting(text.trimming(line.content))
    guard !text[0].isBlank, let methodEnd = startLine.firstIndex(of: .space), startLine.count - methodEnd > 10,
      startLine[startLine.count - 9] == .space, startLine.extracting(first: methodEnd).allSatisfy(\.isTokenCharacter)
    else { throw .startLine }
    let isHTTP10 = try ConnectionOptions.isHTTP10(startLine.extracting(last: 8))

    var head = RequestHead(
      fields: try FieldParser.parse(text, from: line.next, leniency: .request(endsLinesWithCR: line.endsWithCR)))
    head.method = Method(text.extracting(first: methodEnd))
    head.methodRange = 0..<methodEnd
    try head.setTarget(text.trimming(methodEnd..<startLine.count - 9), in: text)

    let declared = try Framing.declared(in: head.fields)
    head.contentLength = declared?.length
    let framing = declared ?? .length(0)
    head.hasBody = framing != .length(0)
    guard !(isHTTP10 && declared == .chunked), !(head.method == .connect && head.hasBody) else {
      throw .ambiguousFraming
    }

    let options = try ConnectionOptions(consuming: &head.fields, isHTTP10: isHTTP10, framing: framing)
    head.isHTTP10 = isHTTP10
    if options.asksToUpgrade, !isHTTP10, head.method != .connect {
      var offers: [String] = []
      head.fields.forEachMember(of: .upgrade) { if let offer = acceptableUpgrade($0) { offers.append(offer) } }
      head.upgrade = offers.isEmpty ? nil : offers.joined(separator: ", ")
    }
    head.acceptsTrailers = head.fields.containsMember("trailers", in: .te)
    head.fields.removeHopByHopFields()
    return (head, options)
  }

  /// Splits one of the forms of RFC 9112 §3.2 into scheme, authority and path.
  private mutating func setTarget(_ range: Range<Int>, in text: Bytes) throws(MessageError) {
    guard !range.isEmpty, text.extracting(range).isVisible else { throw .target }
    guard fields.all.count(where: { $0.kind == .host }) <= 1 else { throw .repeatedHost }
    if method == .connect {
      authorityRange = range
      return
    }
    let end = text.extracting(first: range.upperBound).firstIndex(of: UInt8(ascii: "#"), from: range.lowerBound)
    let range = range.lowerBound..<(end ?? range.upperBound)
    let target = text.extracting(range)
    if target.starts(with: "/") || target.equals("*") {
      authorityRange = fields.first(.host) ?? 0..<0
      pathRange = range
      return
    }

    guard let colon = target.firstIndex(of: .colon), let scheme = Scheme(target.extracting(first: colon)),
      target.extracting(droppingFirst: colon).starts(with: "://")
    else { throw .target }
    let authorityStart = range.lowerBound + colon + 3
    let pathStart = (authorityStart..<range.upperBound).first {
      text[$0] == UInt8(ascii: "/") || text[$0] == UInt8(ascii: "?")
    }
    self.scheme = scheme
    authorityRange = authorityStart..<(pathStart ?? range.upperBound)
    pathRange = authorityRange.upperBound..<range.upperBound
    if !path.starts(with: "/") {
      let root = pathRange.isEmpty && method == .options ? "*" : "/"
      let completed = root.utf8 + Array(path)
      pathRange = fields.store(completed.span)
    }
  }
}
