/// A dictionary of weak references, which finds an object only while something else keeps it alive.
struct WeakTable<Key: Hashable, Value: AnyObject> {
  private struct Reference {
    weak var object: Value?
  }

  private var references: [Key: Reference] = [:]
  private var countToPruneAt = 16

  var values: [Value] { references.values.compactMap(\.object) }

  subscript(key: Key) -> Value? { references[key]?.object }

  mutating func insert(_ object: Value, for key: Key) {
    if references.count >= countToPruneAt {
      references = references.filter { $0.value.object != nil }
      countToPruneAt = 2 * references.count + 16
    }
    references[key] = Reference(object: object)
  }
}
