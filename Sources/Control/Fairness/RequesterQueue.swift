import SallyportTransport

/// A queue in which the kinds of requester take turns, and so do the requesters within a kind. One requester's items
/// keep their order.
final class RequesterQueue<Item> {
  private var items: [Requester.Kind: FairQueue<Requester, Item>] = [:]
  /// The kinds that have items, in the order of their turns.
  private let turns = LinkedList<Requester.Kind>()

  var isEmpty: Bool { items.isEmpty }

  func append(_ item: Item, for requester: Requester) {
    if items[requester.kind] == nil {
      items[requester.kind] = FairQueue()
      turns.append(requester.kind)
    }
    items[requester.kind]?.append(item, of: requester)
  }

  func popFirst() -> Item? {
    guard let kind = turns.popFirst(), let item = items[kind]?.popFirst() else { return nil }
    if items[kind]?.isEmpty == true { items[kind] = nil } else { turns.append(kind) }
    return item
  }
}
