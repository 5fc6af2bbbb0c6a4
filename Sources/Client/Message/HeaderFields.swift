package import SallyportDeviceProtocol
package import SallyportWire

/// A list of headers or trailers, in their order. Names compare in any letter case.
public struct HeaderFields: Sendable, Equatable, ExpressibleByDictionaryLiteral, RandomAccessCollection {
  public struct Field: Sendable, Equatable, Codable {
    public let name: String
    public let value: String

    func isNamed(_ other: String) -> Bool {
      name.utf8.elementsEqual(other.utf8) { $0.lowercased == $1.lowercased }
    }
  }

  private var all: [Field] = []

  public init() {}

  public init(dictionaryLiteral fields: (String, String)...) {
    all = fields.map(Field.init)
  }

  init(_ fields: [Field]) {
    all = fields
  }

  package init(_ fields: Fields) {
    all = fields.all.map { Field(name: String(fields[$0.name]), value: String(fields[$0.value])) }
  }

  public var startIndex: Int { 0 }
  public var endIndex: Int { all.count }
  public subscript(position: Int) -> Field { all[position] }

  /// All the lines of that name, joined by commas. Setting it replaces them.
  public subscript(name: String) -> String? {
    get {
      let lines = values(for: name)
      return lines.isEmpty ? nil : lines.joined(separator: ", ")
    }
    set {
      all.removeAll { $0.isNamed(name) }
      if let newValue { add(name, newValue) }
    }
  }

  package subscript(header: SallyportHeader) -> String? { self["\(header.name)"] }

  /// Returns the values of that name line by line, as `Set-Cookie` must be read.
  public func values(for name: String) -> [String] {
    all.filter { $0.isNamed(name) }.map(\.value)
  }

  public mutating func add(_ name: String, _ value: String) {
    all.append(Field(name: name, value: value))
  }

  /// Adds the headers of `defaults` whose names are missing.
  mutating func complete(with defaults: HeaderFields) {
    let present = Set(all.map { $0.name.lowercased() })
    all += defaults.filter { !present.contains($0.name.lowercased()) }
  }

  /// Returns the members of a comma-separated list.
  func members(of name: String) -> [String] {
    values(for: name).flatMap { $0.split(outsideQuotesAt: ",") }
  }

  /// Returns the headers for the wire, without the hop-by-hop ones, which the transport writes itself.
  package func encoded() throws(ClientError) -> Fields {
    var fields = Fields()
    for field in all {
      let name = field.name
      let value = field.value.trimmingBlanks
      guard name.isToken, !value.utf8.contains(where: { ($0 < .space && !$0.isBlank) || $0 == 0x7F }) else {
        throw ClientError(.badRequest, "the field \(name.debugDescription) has a character that HTTP does not allow")
      }
      let kind = FieldName(name.utf8Span.span)
      if !kind.isHopByHop, kind != .proxyAuthorization {
        fields.append(name: name.utf8Span.span, value: value.utf8Span.span)
      }
    }
    return fields
  }
}
