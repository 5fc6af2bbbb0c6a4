import SallyportRegistry

/// A member's name in a page. Each list has its own name for its entries, so the keys can't be an enum.
package struct PageKey: CodingKey {
  package let stringValue: String
  package let intValue: Int? = nil

  package init(stringValue: String) { self.stringValue = stringValue }
  package init?(intValue: Int) { nil }
}

/// One page of a list. `next` is the `after` parameter for the following page, if there may be one.
struct Page<Entry: Encodable & Sendable>: Encodable, Sendable {
  private let name: String
  private let entries: [Entry]
  private let next: String?

  init(_ name: String, _ entries: [Entry], for request: PageRequest, id: (Entry) -> String) {
    self.init(name, entries, next: entries.count == request.limit ? entries.last.map(id) : nil)
  }

  init(_ name: String, _ entries: [Entry], next: String?) {
    self.name = name
    self.entries = entries
    self.next = next
  }

  func encode(to encoder: any Encoder) throws {
    var container = encoder.container(keyedBy: PageKey.self)
    try container.encode(entries, forKey: PageKey(stringValue: name))
    try container.encodeIfPresent(next, forKey: PageKey(stringValue: "next"))
  }
}

extension LocalRequest {
  func pageRequest() throws(LocalRequestError) -> PageRequest {
    PageRequest(after: parameter("after"), limit: min(1000, max(1, try number("limit") ?? 100)))
  }
}
