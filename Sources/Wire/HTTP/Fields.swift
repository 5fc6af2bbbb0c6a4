/// Header or trailer fields in their order, as offsets into one run of bytes.
@usableFromInline package struct Fields: Sendable {
  /// More than this in one section is refused, which keeps every scan over them short.
  package static let countLimit = 1000

  @usableFromInline package var all = FieldTable()

  /// Set for fields that came over HTTP/2, which puts names in lower case. HTTP/1 writes them with capitals again.
  @usableFromInline package var hasLostCapitals = false

  @inlinable package init() {}

  /// Starts from `text` and leaves room for the few fields that a hop adds.
  init(storing text: Bytes = Bytes(), capacity: Int = 0) {
    all.reserve(fields: 16, bytes: max(capacity, text.count + 64))
    _ = store(text)
  }

  package var byteCount: Int { all.text.count }

  @inlinable package subscript(range: Range<Int>) -> Bytes {
    @_lifetime(borrow self) borrowing get { all.text.extracting(range) }
  }

  /// Keeps bytes that are no field, such as a request's path, and says where they are.
  @inlinable package mutating func store(_ bytes: Bytes) -> Range<Int> {
    all.append(text: bytes)
  }

  package mutating func append(name: Bytes, value: Bytes) {
    all.append(name: name, value: value)
  }

  package mutating func append(_ name: StaticString, _ value: String) {
    append(name: name.bytes, value: value.utf8Span.span)
  }

  /// Where the value of the first such field is.
  @inlinable package func first(_ kind: FieldName) -> Range<Int>? {
    contains(kind) ? all.first { $0.kind == kind }?.value : nil
  }

  @inlinable package func contains(_ kind: FieldName) -> Bool {
    all.contains(kind)
  }

  /// Where the value of the `Sallyport-*` field with this name is.
  package func sallyportValue(_ lowercaseName: StaticString) -> Range<Int>? {
    guard contains(.sallyport) else { return nil }
    return all.first { self[$0.name].equals(ignoringCase: lowercaseName) }?.value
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

  func lists(_ lowercase: StaticString, in kind: FieldName) -> Bool {
    var isListed = false
    forEachMember(of: kind) { if $0.equals(ignoringCase: lowercase) { isListed = true } }
    return isListed
  }

  @inlinable package mutating func remove(_ kind: FieldName) {
    if contains(kind) { all.removeAll { $0.kind == kind } }
  }

  /// Takes out what a codec has turned into properties of the head.
  mutating func removeFieldsOfOneHop() {
    all.removeAll { $0.kind.belongsToOneHop }
  }

  /// Joins the crumbs that HTTP/2 splits a Cookie field into (RFC 9113 §8.2.3).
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
  fileprivate func endOfMember(from start: Int) -> Int {
    guard firstIndex(of: UInt8(ascii: ","), from: start) != nil else { return count }
    var isQuoted = false
    var isEscaped = false
    for index in start..<count {
      if self[index] == UInt8(ascii: ","), !isQuoted { return index }
      if self[index] == UInt8(ascii: "\""), !isEscaped { isQuoted.toggle() }
      isEscaped = isQuoted && !isEscaped && self[index] == UInt8(ascii: "\\")
    }
    return count
  }
}
