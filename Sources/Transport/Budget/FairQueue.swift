/// A queue whose owners take turns, so that one who has queued a thousand elements delays another by only one. Every
/// operation takes constant time.
package final class FairQueue<Owner: Hashable, Element> {
  /// An element's place in the queue, by which it can be removed.
  package struct Place {
    fileprivate let lane: Lane
    fileprivate let node: LinkedList<Element>.Node
  }

  /// One owner's elements, oldest first.
  fileprivate final class Lane {
    let owner: Owner
    let elements = LinkedList<Element>()
    unowned var turn: LinkedList<Lane>.Node?

    init(of owner: Owner) {
      self.owner = owner
    }
  }

  package private(set) var count = 0
  private var lanes: [Owner: Lane] = [:]
  /// The lanes in the order of their turns. None is empty.
  private let turns = LinkedList<Lane>()

  package init() {}

  package var isEmpty: Bool { count == 0 }
  /// The element that `popFirst` would return.
  package var first: Element? { turns.first?.elements.first }

  package func count(of owner: Owner) -> Int {
    lanes[owner]?.elements.count ?? 0
  }

  @discardableResult package func append(_ element: Element, of owner: Owner) -> Place {
    let lane = lanes[owner] ?? Lane(of: owner)
    if lane.elements.isEmpty {
      lanes[owner] = lane
      lane.turn = turns.append(lane)
    }
    count += 1
    return Place(lane: lane, node: lane.elements.append(element))
  }

  /// Takes the oldest element of the owner whose turn it is.
  @discardableResult package func popFirst() -> Element? {
    turns.first.flatMap { popFirst(of: $0.owner) }
  }

  /// Takes one owner's oldest element, which ends their turn.
  func popFirst(of owner: Owner) -> Element? {
    guard let lane = lanes[owner], let element = lane.elements.popFirst() else { return nil }
    noteRemoval(from: lane, nextTurn: turns.append)
    return element
  }

  /// Takes the newest element of the owner who came last. Owners still take turns, in the opposite order.
  package func popLast() -> Element? {
    guard let lane = turns.last, let element = lane.elements.popLast() else { return nil }
    noteRemoval(from: lane, nextTurn: turns.prepend)
    return element
  }

  /// Removes an element, and returns whether it was still in the queue.
  @discardableResult package func remove(at place: Place?) -> Bool {
    guard let place, place.lane.elements.remove(place.node) != nil else { return false }
    if place.lane.elements.isEmpty { noteRemoval(from: place.lane, nextTurn: turns.append) } else { count -= 1 }
    return true
  }

  func removeAll() {
    while popFirst() != nil {}
  }

  /// Counts a removal and ends the lane's turn. It gets another if it has more elements.
  private func noteRemoval(from lane: Lane, nextTurn: (Lane) -> LinkedList<Lane>.Node) {
    count -= 1
    if let turn = lane.turn {
      lane.turn = nil
      turns.remove(turn)
    }
    if lane.elements.isEmpty { lanes[lane.owner] = nil } else { lane.turn = nextTurn(lane) }
  }
}
