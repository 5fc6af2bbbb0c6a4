import SallyportRegistry

/// A part of a list. `next` is the `after` for the part that follows, if one may.
struct Page<Entry: Encodable & Sendable>: Encodable, Sendable {
  private struct Key: CodingKey {
    let stringValue: String
    let intValue: Int? = nil

    init(stringValue: String) { self.stringValue = stringValue }
    init?(intValue: Int) { nil }
  }

  private let name: String
  private let entries: [Entry]
  private let next: String?

  init(_ name: String, _ entries: [Entry], for request: PageRequest, id: (Entry) -> String) {
    (self.name, self.entries, next) = (name, entries, entries.count == request.limit ? entries.last.map(id) : nil)
  }

  func encode(to encoder: any Encoder) throws {
    var container = encoder.container(keyedBy: Key.self)
    try container.encode(entries, forKey: Key(stringValue: name))
    try container.encodeIfPresent(next, forKey: Key(stringValue: "next"))
  }
}

extension Call {
  func pageRequest() throws(CallError) -> PageRequest {
    PageRequest(after: parameter("after"), limit: min(1000, max(1, try number("limit") ?? 100)))
  }
}
