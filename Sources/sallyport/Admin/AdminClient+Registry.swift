import SallyportControl
import SallyportWire

/// Calls whose errors end the command.
extension AdminClient {
  /// One page of a list, whose entries are under a key that differs for each list.
  private struct ListPage<Entry: Decodable>: Decodable {
    private let fields: KeyedDecodingContainer<PageKey>

    init(from decoder: any Decoder) throws { fields = try decoder.container(keyedBy: PageKey.self) }

    var next: String? { try? fields.decode(String.self, forKey: PageKey(stringValue: "next")) }

    func entries(named name: String) -> [Entry]? {
      try? fields.decode([Entry].self, forKey: PageKey(stringValue: name))
    }
  }

  private static let pageSize = 1000

  func result<Answer: Decodable>(
    of method: Method, _ route: Route, query: Query = [], body: (any Encodable)? = nil
  ) throws(CommandFailure) -> Answer {
    let answer = try json(of: method, route, query: query, body: body)
    do { return try decode(answer) } catch { throw error.failure }
  }

  /// Makes a call as `result` does, but returns the answer's bytes.
  func json(of method: Method, _ route: Route, query: Query = [], body: (any Encodable)? = nil) throws(CommandFailure)
    -> [UInt8]
  {
    do {
      // A write waits for the disk, and behind other writes.
      return try send(method, route, query: query, body: body, timeout: .seconds(120))
    } catch {
      let isAboutInput = error.status == 400 && error.problem.hasPrefix("The ")
      throw isAboutInput
        ? CommandFailure(status: CommandFailure.usageStatus, message: error.failure.message) : error.failure
    }
  }

  /// Fetches the entries of a list, page by page.
  func list<Entry: Decodable>(
    _ name: String, at route: Route, query: Query, atMost limit: Int = .max
  ) throws(CommandFailure) -> [Entry] {
    var entries: [Entry] = []
    var after: String?
    repeat {
      let paging: Query = [("after", after), ("limit", "\(min(Self.pageSize, limit - entries.count))")]
      let page: ListPage<Entry> = try result(of: .get, route, query: query + paging)
      guard let more = page.entries(named: name) else {
        throw .failed("the list is not what a Sallyport of this version sends")
      }
      entries += more
      after = page.next
    } while after != nil && entries.count < limit
    return entries
  }
}
