/// A doubly linked list, from which any element can be removed in constant time.
package final class LinkedList<Element> {
  /// An element's place. It is empty once the element has left the list, and so may be removed again.
  package final class Node {
    fileprivate var element: Element?
    fileprivate var next: Node?
    fileprivate unowned var previous: Node?

    fileprivate init(_ element: Element) {
      self.element = element
    }
  }

  package private(set) var count = 0
  private var head: Node?
  private var tail: Node?

  package init() {}

  /// Unlinks the nodes one by one. Each would otherwise free the next, as deep as the list is long.
  deinit {
    while popFirst() != nil {}
  }

  package var isEmpty: Bool { count == 0 }
  package var first: Element? { head?.element }
  var last: Element? { tail?.element }

  @discardableResult package func append(_ element: Element) -> Node {
    insert(Node(element), between: tail, and: nil)
  }

  @discardableResult func prepend(_ element: Element) -> Node {
    insert(Node(element), between: nil, and: head)
  }

  package func popFirst() -> Element? {
    head.flatMap(remove)
  }

  func popLast() -> Element? {
    tail.flatMap(remove)
  }

  /// Removes a node of this list, and returns its element if it still had one.
  @discardableResult func remove(_ node: Node) -> Element? {
    guard let element = node.element.take() else { return nil }
    let previous = node.previous
    let next = node.next.take()
    node.previous = nil
    if let next { next.previous = previous } else { tail = previous }
    if let previous { previous.next = next } else { head = next }
    count -= 1
    return element
  }

  private func insert(_ node: Node, between previous: Node?, and next: Node?) -> Node {
    node.previous = previous
    node.next = next
    if let next { next.previous = node } else { tail = node }
    if let previous { previous.next = node } else { head = node }
    count += 1
    return node
  }
}
