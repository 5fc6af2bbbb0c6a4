import SallyportWire

/// The directives of a `Cache-Control` field (RFC 9111 §5.2).
struct CacheControl {
  private let directives: [(name: String, value: String?)]

  init(_ fields: HeaderFields) {
    directives = fields.members(of: "Cache-Control").map(\.parameter)
  }

  func has(_ name: String) -> Bool {
    directives.contains { $0.name == name }
  }

  /// Of the first such directive. One that can't be read counts as 0, and one without a value as `bare`.
  func seconds(_ name: String, bare: Int = 0) -> Int? {
    directives.first { $0.name == name }.map { $0.value.map { $0.deltaSeconds ?? 0 } ?? bare }
  }
}
