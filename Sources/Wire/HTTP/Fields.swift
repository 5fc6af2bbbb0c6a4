/// Header or trailer fields in their order, as offsets into one array of bytes.
package struct Fields: Sendable {
  /// More than this in one section is refused, which keeps every scan over them short.
  package static let countLimit: Int = 1000

  package struct Field: Sendable {
    package let kind: FieldName
    package let name: Range<Int>
    package var value: Range<Int>
  }

  package internal(set) var storage: [UInt8]
  package internal(set) var all: [Field] = []
  /// A bit for each kind that was added, so that asking for an absent one needs no scan.
  private var kinds: UInt32 = 0

  package init() {
    storage = []
  }

  /// Starts from `text` and leaves room for the few fields that a hop adds.
  package init(storing text: Bytes = Bytes(), capacity: Int = 0) {
    storage = []
    storage.reserveCapacity(max(capacity, text.count + 64))
    storage.append(text)
    all.reserveCapacity(16)
  }

  package var byteCount: Int { storage.count }

  package subscript(range: Range<Int>) -> Bytes {
    @_lifetime(borrow self) borrowing get { storage.span.extracting(range) }
  }

  /// Keeps bytes that are no field, such as a request's path, and says where they are.
  package mutating func store(_ bytes: Bytes) -> Range<Int> {
    let start = storage.count
    storage.append(bytes)
    return start..<storage.count
  }

  package mutating func append(name: Bytes, value: Bytes) {
    append(name: store(name), value: store(value))
  }

  package mutating func append(_ name: String, _ value: String) {
    append(name: name.utf8Span.span, value: value.utf8Span.span)
  }

  mutating func append(name: Range<Int>, value: Range<Int>) {
    let kind = FieldName(self[name])
    kinds |= 1 &<< UInt32(kind.rawValue)
    all.append(Field(kind: kind, name: name, value: value))
  }

  /// Where the value of the first such field is.
  package func first(_ kind: FieldName) -> Range<Int>? {
    mayContain(kind) ? all.first { $0.kind == kind }?.value : nil
  }

  package func contains(_ kind: FieldName) -> Bool {
    first(kind) != nil
  }

  package func values(_ kind: FieldName) -> [Range<Int>] {
    mayContain(kind) ? all.filter { $0.kind == kind }.map(\.value) : []
  }

  /// Visits the members of a comma-separated list, over all of its lines. A comma inside quotes separates nothing.
  package func forEachMember<Failure>(of kind: FieldName, _ visit: (Bytes) throws(Failure) -> Void) throws(Failure) {
    guard mayContain(kind) else { return }
    for field in all where field.kind == kind {
      let list = self[field.value]
      var (start, isQuoted, isEscaped) = (0, false, false)
      for index in 0...list.count {
        if index == list.count || (list[index] == UInt8(ascii: ",") && !isQuoted) {
          let member = list.trimming(start..<index)
          if !member.isEmpty { try visit(list.extracting(member)) }
          start = index + 1
        } else {
          if list[index] == UInt8(ascii: "\""), !isEscaped { isQuoted.toggle() }
          isEscaped = isQuoted && !isEscaped && list[index] == UInt8(ascii: "\\")
        }
      }
    }
  }

  package func lists(_ lowercase: StaticString, in kind: FieldName) -> Bool {
    var isListed = false
    forEachMember(of: kind) { if $0.equals(ignoringCase: lowercase) { isListed = true } }
    return isListed
  }

  package mutating func remove(_ kind: FieldName) {
    if mayContain(kind) { all.removeAll { $0.kind == kind } }
  }

  /// Takes out what a codec has turned into properties of the head.
  package mutating func removeFieldsOfOneHop() {
    all.removeAll { $0.kind.belongsToOneHop }
  }

  /// Joins the crumbs that HTTP/2 splits a Cookie field into (RFC 9113 §8.2.3).
  package mutating func joinCookies() {
    guard mayContain(.cookie), all.count(where: { $0.kind == .cookie }) > 1 else { return }
    let joined = Array(values(.cookie).map { storage[$0] }.joined(separator: "; ".utf8))
    remove(.cookie)
    append(name: "cookie".utf8Span.span, value: joined.span)
  }

  private func mayContain(_ kind: FieldName) -> Bool {
    kinds & (1 &<< UInt32(kind.rawValue)) != 0
  }
}
