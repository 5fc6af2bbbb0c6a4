/// A set whose members remember their own index in it, so that inserting and removing need no hashing.
@usableFromInline package struct SlotTable<Member> {
  @usableFromInline var slots: [Member?] = []
  @usableFromInline var vacant: [Int] = []

  @inlinable package init() {}

  @inlinable package var count: Int { slots.count - vacant.count }
  @inlinable package var isEmpty: Bool { count == 0 }

  /// A copy of the members, which stays valid while some are removed.
  @inlinable package var members: [Member] { slots.compactMap { $0 } }

  @inlinable package subscript(slot: Int) -> Member? {
    slots.indices.contains(slot) ? slots[slot] : nil
  }

  @inlinable package mutating func insert(_ member: Member) -> Int {
    guard let slot = vacant.popLast() else {
      slots.append(member)
      return slots.count - 1
    }
    slots[slot] = member
    return slot
  }

  @inlinable @discardableResult package mutating func remove(at slot: Int) -> Member? {
    guard slots.indices.contains(slot), let member = slots[slot].take() else { return nil }
    vacant.append(slot)
    return member
  }
}
