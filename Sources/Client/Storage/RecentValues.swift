/// A dictionary of bounded size, which forgets the values that have not been used for longest.
///
/// It has two generations. A value that is set or read goes into the young one. When that has half of the limit, it
/// replaces the old one. So it holds at most the limit, and one value that is larger.
struct RecentValues<Key: Hashable, Value> {
  private typealias Sized = (value: Value, size: Int)

  private let limit: Int
  private var young: [Key: Sized] = [:]
  private var old: [Key: Sized] = [:]
  private var youngSize = 0

  init(limit: Int) {
    self.limit = limit
  }

  mutating func value(for key: Key) -> Value? {
    if let found = young[key] { return found.value }
    guard let found = old[key] else { return nil }
    set(found.value, size: found.size, for: key)
    return found.value
  }

  mutating func set(_ value: Value, size: Int, for key: Key) {
    remove(key)
    if youngSize + size > limit / 2 {
      old = youngSize <= limit / 2 ? young : old
      young = [:]
      youngSize = 0
    }
    young[key] = (value, size)
    youngSize += size
  }

  mutating func remove(_ key: Key) {
    youngSize -= young.removeValue(forKey: key)?.size ?? 0
    old[key] = nil
  }

  mutating func removeAll() {
    self = RecentValues(limit: limit)
  }
}
