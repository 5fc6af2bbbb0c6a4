/// The headers or trailers of a message (RFC 9110's "fields") in their order, as offsets into one run of bytes.
@usableFromInline package struct Fields: Sendable {
  /// The most headers or trailers that a message may have. The limit keeps every scan over them short.
  package static let countLimit = 1000

  @usableFromInline package var all = FieldTable()

  /// Whether the names arrived over HTTP/2, which puts them in lower case. The HTTP/1 encoder restores their canonical
  /// case.
  @usableFromInline package var hasLowercasedNames = false

  @inlinable package init() {}

  /// Creates an empty list that stores `text`, with room for the few headers that a hop adds.
  init(storing text: Bytes = Bytes(), capacity: Int = 0) {
    all.reserve(fields: 16, bytes: max(capacity, text.count + 64))
    _ = store(text)
  }

  package var byteCount: Int { all.text.count }

  @inlinable package subscript(range: Range<Int>) -> Bytes {
    @_lifetime(borrow self) borrowing get { all.text.extracting(range) }
  }

  /// Stores bytes that belong to no header, such as a request's path, and returns their range.
  @inlinable package mutating func store(_ bytes: Bytes) -> Range<Int> {
    all.append(text: bytes)
  }

  package mutating func append(name: Bytes, value: Bytes) {
    all.append(name: name, value: value)
  }

  package mutating func append(_ name: StaticString, _ value: String) {
    append(name: name.bytes, value: value.utf8Span.span)
  }

  /// Returns the range of the first value with this name.
  @inlinable package func first(_ kind: FieldName) -> Range<Int>? {
    contains(kind) ? all.first { $0.kind == kind }?.value : nil
  }

  @inlinable package func contains(_ kind: FieldName) -> Bool {
    all.contains(kind)
  }

  /// Returns the range of the value of the `Sallyport-*` header with this name.
  package func sallyportValue(_ lowercaseName: StaticString) -> Range<Int>? {
    guard contains(.sallyport) else { return nil }
    return all.first { self[$0.name].equals(ignoringCase: lowercaseName) }?.value
  }

  /// Returns the range of the first value of a header that `FieldName` has no case for.
  package func first(named lowercase: StaticString) -> Range<Int>? {
    all.first { self[$0.name].equals(ignoringCase: lowercase) }?.value
  }

  package func values(_ kind: FieldName) -> [Range<Int>] {
    all.filter { $0.kind == kind }.map(\.value)
  }

  /// Visits the members of a comma-separated list, over all of its lines. A comma inside quotes separates nothing.
  package func forEachMember<Failure>(of kind: FieldName, _ visit: (Bytes) throws(Failure) -> Void) throws(Failure) {
    guard contains(kind) else { return }
    for field in all where field.kind == kind {
      let list = self[field.value]
      var start = 0
      while start < list.count {
        let end = list.endOfMember(from: start)
        let member = list.trimming(start..<end)
        if !member.isEmpty { try visit(list.extracting(member)) }
        start = end + 1
      }
    }
  }

  /// Whether a comma-separated header has this member, in any letter case.
  func containsMember(_ lowercase: StaticString, in kind: FieldName) -> Bool {
    var isListed = false
    forEachMember(of: kind) { if $0.equals(ignoringCase: lowercase) { isListed = true } }
    return isListed
  }

  @inlinable package mutating func remove(_ kind: FieldName) {
    if contains(kind) { all.removeAll { $0.kind == kind } }
  }

  /// Removes the headers at these positions in `all`.
  package mutating func remove(at positions: [Int]) {
    let names = Set(positions.map { all[$0].name.lowerBound })
    all.removeAll { names.contains($0.name.lowerBound) }
  }

  /// Gives the header at a position in `all` another value.
  package mutating func setValue(at position: Int, to value: Bytes) {
    let field = all[position]
    let range = store(value)
    all[position] = Field(kind: field.kind, name: field.name, value: range)
  }

  /// Removes the hop-by-hop and framing headers, which a codec has turned into properties of the head.
  mutating func removeHopByHopFields() {
    all.removeAll { $0.kind.isHopByHop }
  }

  /// Joins the crumbs that HTTP/2 splits a Cookie header into (RFC 9113 §8.2.3).
  mutating func joinCookies() {
    guard contains(.cookie), all.count(where: { $0.kind == .cookie }) > 1 else { return }
    var joined: [UInt8] = []
    joined.reserveCapacity(byteCount)
    for crumb in all where crumb.kind == .cookie {
      if !joined.isEmpty { joined += "; ".utf8 }
      joined.append(self[crumb.value])
    }
    remove(.cookie)
    append(name: ("cookie" as StaticString).bytes, value: joined.span)
  }
}

extension Span where Element == UInt8 {
  /// Returns the index of the separator that ends the list member at `start`, or `count` for the last member.
  func endOfMember(from start: Int, separator: UInt8 = UInt8(ascii: ",")) -> Int {
    guard firstIndex(of: separator, from: start) != nil else { return count }
    var isQuoted = false
    var isEscaped = false
    for index in start..<count {
      if self[index] == separator, !isQuoted { return index }
      if self[index] == UInt8(ascii: "\""), !isEscaped { isQuoted.toggle() }
      isEscaped = isQuoted && !isEscaped && self[index] == UInt8(ascii: "\\")
    }
    return count
  }
}
