/// The incidents that wait to be saved. One user's can't take the room of the others', and the rest are left out.
struct IncidentBuffer<Item> {
  static var limitPerUser: Int { 30 }
  static var limit: Int { 1000 }

  private var items: [Item] = []
  /// How many each user has. All who are not known count as one.
  private var counts: [String?: Int] = [:]

  mutating func add(_ item: Item, of user: String?) {
    guard items.count < Self.limit, counts[user, default: 0] < Self.limitPerUser else { return }
    counts[user, default: 0] += 1
    items.append(item)
  }

  mutating func takeAll() -> [Item] {
    defer { self = IncidentBuffer() }
    return items
  }
}
