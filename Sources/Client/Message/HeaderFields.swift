package import SallyportDeviceProtocol
package import SallyportWire

/// A list of headers or trailers, in their order. Names compare in any letter case.
///
/// A value that is given as a string is sent as UTF-8. One that arrives as other bytes is shown as Latin-1, and keeps
/// those bytes: to send it on unchanged, pass its `Field.bytes` to `add(_:bytes:)`.
public struct HeaderFields: Sendable, Equatable, ExpressibleByDictionaryLiteral, RandomAccessCollection {
  /// One line of a head: a name and a value.
  public struct Field: Sendable, Equatable, Codable {
    /// The name, in the letter case in which it was given. HTTP/2 makes it lower case.
    public let name: String
    /// The value as text: its bytes read as UTF-8, or as Latin-1 if they are not valid UTF-8.
    public let value: String
    /// True if `value` is the Latin-1 reading, and otherwise nil, so that it is left out when the field is encoded.
    private let isLatin1: Bool?

    init(name: String, value: String) {
      self.init(name: name, exactValue: FieldValue(value))
    }

    init(name: String, exactValue: FieldValue) {
      self.name = name
      value = exactValue.text
      isLatin1 = exactValue.isLatin1 ? true : nil
    }

    /// The value's bytes, exactly as they arrived or will be sent.
    public var bytes: [UInt8] { exactValue.bytes }

    var exactValue: FieldValue { FieldValue(value, isLatin1: isLatin1 == true) }

    func isNamed(_ other: String) -> Bool {
      name.utf8.count == other.utf8.count && name.utf8Span.span.equals(ignoringCase: other.utf8Span.span)
    }
  }

  private var all: [Field] = []

  /// Makes an empty list.
  public init() {}

  /// Makes a list from a literal such as `["Accept": "text/html"]`. It keeps the order, and a name may be repeated.
  public init(dictionaryLiteral fields: (String, String)...) {
    all = fields.map(Field.init(name:value:))
  }

  init(_ fields: [Field]) {
    all = fields
  }

  package init(_ fields: Fields) {
    // One more, for the `Content-Length` of a response.
    all.reserveCapacity(fields.all.count + 1)
    for field in fields.all {
      all.append(Field(name: String(fields[field.name]), exactValue: FieldValue(bytes: fields[field.value])))
    }
  }

  /// The position of the first line, which is 0.
  public var startIndex: Int { 0 }
  /// The position after the last line, which is the number of lines.
  public var endIndex: Int { all.count }
  /// The line at a position, which must be in `indices`.
  public subscript(position: Int) -> Field { all[position] }

  /// All the lines of that name, joined by commas, or nil if there is none. Setting it replaces them.
  public subscript(name: String) -> String? {
    get {
      var joined: String?
      for field in all where field.isNamed(name) {
        if joined == nil { joined = field.value } else { joined?.append(", " + field.value) }
      }
      return joined
    }
    set { self[exactly: name] = newValue.map { FieldValue($0) } }
  }

  package subscript(header: SallyportHeader) -> String? { self["\(header.name)"] }

  /// All the lines of that name, joined by commas, for a value that is to be sent again or compared by its bytes.
  subscript(exactly name: String) -> FieldValue? {
    get {
      guard let first = all.firstIndex(where: { $0.isNamed(name) }) else { return nil }
      let isRepeated = all[(first + 1)...].contains { $0.isNamed(name) }
      return isRepeated ? FieldValue(joining: exactValues(for: name), separator: ", ") : all[first].exactValue
    }
    set {
      if contains(name) { all.removeAll { $0.isNamed(name) } }
      if let newValue { all.append(Field(name: name, exactValue: newValue)) }
    }
  }

  /// Returns the values of that name line by line, as `Set-Cookie` must be read.
  public func values(for name: String) -> [String] {
    exactValues(for: name).map(\.text)
  }

  /// Adds a line at the end, and keeps others of that name. A request with a name or a value that HTTP does not allow
  /// fails with `badRequest` when it is sent.
  public mutating func add(_ name: String, _ value: String) {
    all.append(Field(name: name, value: value))
  }

  /// Adds a line whose value is sent as exactly these bytes, which need not be UTF-8.
  public mutating func add(_ name: String, bytes: [UInt8]) {
    all.append(Field(name: name, exactValue: FieldValue(bytes: bytes.span)))
  }

  func contains(_ name: String) -> Bool {
    all.contains { $0.isNamed(name) }
  }

  func exactValues(for name: String) -> [FieldValue] {
    var values: [FieldValue] = []
    for field in all where field.isNamed(name) { values.append(field.exactValue) }
    return values
  }

  /// Adds the headers of `defaults` whose names are missing.
  mutating func complete(with defaults: HeaderFields) {
    let ownCount = all.count
    for field in defaults.all where !(0..<ownCount).contains(where: { all[$0].isNamed(field.name) }) {
      all.append(field)
    }
  }

  /// Returns the members of a comma-separated list.
  func members(of name: String) -> [String] {
    var members: [String] = []
    for field in all where field.isNamed(name) { members += field.value.split(outsideQuotesAt: ",") }
    return members
  }

  /// Returns the headers for the wire, without the hop-by-hop ones, which the transport writes itself.
  package func encoded() throws(ClientError) -> Fields {
    var fields = Fields()
    for field in all {
      if field.exactValue.isLatin1 {
        let bytes = field.bytes
        try fields.append(checking: field.name, value: bytes.span)
      } else {
        try fields.append(checking: field.name, value: field.value.utf8Span.span)
      }
    }
    return fields
  }
}

extension Fields {
  fileprivate mutating func append(checking name: String, value: Bytes) throws(ClientError) {
    guard name.isToken, value.allSatisfy({ ($0 >= .space || $0.isBlank) && $0 != 0x7F }) else {
      throw ClientError(.badRequest, "the field \(name.debugDescription) has a character that HTTP does not allow")
    }
    let kind = FieldName(name.utf8Span.span)
    if !kind.isHopByHop, kind != .proxyAuthorization {
      append(name: name.utf8Span.span, value: value.extracting(value.trimming(value.indices)))
    }
  }
}
