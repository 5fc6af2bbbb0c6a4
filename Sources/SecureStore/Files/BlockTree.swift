import SallyportCrypto

/// The pointers of one version of a file, read as they are needed. An operation that fails leaves it as it was.
final class BlockTree {
  private static let nodeLimit = 128

  private let blocks: BlockStore
  /// The version on disk, whose slots this one must leave alone.
  private let committed: BlockTree?
  private var top: BlockPointer
  private var chunkCount: Int
  /// With each node, all those above it.
  private var nodes: [Place: TreeNode] = [:]

  init(_ root: FileRoot, in blocks: BlockStore, changing committed: BlockTree? = nil) {
    self.blocks = blocks
    self.committed = committed
    top = root.top
    chunkCount = Place.chunkCount(forSize: root.size)
  }

  private var height: Int { Place.height(forChunks: chunkCount) }

  func pointer(at place: Place) throws(SecureStoreError) -> BlockPointer {
    guard place.level <= height, place.chunks.lowerBound < chunkCount else { return .hole }
    if place.level == height { return top }
    guard let parent = try node(at: place.parent) else { return .hole }
    guard let pointer = parent.pointer(in: place.slotInParent) else {
      throw .damaged(blocks.name, "a pointer is malformed")
    }
    return pointer
  }

  /// Where a new version of the block goes.
  func freeSide(at place: Place) throws(SecureStoreError) -> Side {
    guard let pointer = try committed?.pointer(at: place), !pointer.isHole else { return .first }
    return pointer.side.other
  }

  func set(_ pointer: BlockPointer, at place: Place) throws(SecureStoreError) {
    if place.level == height {
      top = pointer
    } else {
      try nodeToChange(at: place.parent).set(pointer, in: place.slotInParent)
    }
  }

  /// How many chunks from `index` on are surely holes. It passes over an empty subtree in one step.
  func holeCount(from index: Int) throws(SecureStoreError) -> Int {
    for level in (0...height).reversed() {
      let place = Place.chunk(index).ancestor(at: level)
      if nodes[place] == nil, try pointer(at: place).isHole { return place.chunks.upperBound - index }
    }
    return 0
  }

  func grow(toChunks count: Int) {
    guard count > chunkCount else { return }
    for level in height..<Place.height(forChunks: count) where !top.isHole || !nodes.isEmpty {
      let above = TreeNode()
      above.set(top, in: 0)
      nodes[Place(level: level + 1, index: 0)] = above
      top = .hole
    }
    chunkCount = count
  }

  func shrink(toChunks count: Int) throws(SecureStoreError) {
    guard count < chunkCount else { return }
    let last = Place.chunk(max(count - 1, 0))
    let newHeight = Place.height(forChunks: count)
    if count > 0 { _ = try pointer(at: last) }
    top = count > 0 ? try pointer(at: Place(level: newHeight, index: 0)) : .hole
    nodes = nodes.filter { $0.key.level <= newHeight && $0.key.chunks.lowerBound < count }
    for place in (0..<newHeight).map(last.ancestor) { nodes[place.parent]?.clear(after: place.slotInParent) }
    chunkCount = count
  }

  /// Writes the changed nodes, and gives the pointer from which all else is found.
  func flush() throws(SecureStoreError) -> BlockPointer {
    for level in 0...height {
      let changed = nodes.filter { $0.key.level == level && $0.value.isChanged }
      for (place, node) in changed.sorted(by: { $0.key.index < $1.key.index }) {
        let written = try blocks.write(UnsafeRawBufferPointer(node.page.bytes), from: place, on: freeSide(at: place))
        try set(written[0], at: place)
        node.isChanged = false
      }
    }
    return top
  }

  /// Keeps memory flat. A reader leaves changed nodes alone, so that a full disk doesn't fail a read.
  func shedNodes(mayWrite: Bool) throws(SecureStoreError) {
    try committed?.shedNodes(mayWrite: false)
    guard nodes.count > (mayWrite ? Self.nodeLimit : 2 * Self.nodeLimit) else { return }
    if mayWrite { _ = try flush() }
    let needed = Set(nodes.filter(\.value.isChanged).keys.flatMap { ($0.level...height).map($0.ancestor) })
    nodes = nodes.filter { needed.contains($0.key) }
  }

  private func node(at place: Place) throws(SecureStoreError) -> TreeNode? {
    if let known = nodes[place] { return known }
    let pointer = try pointer(at: place)
    guard !pointer.isHole else { return nil }
    let node = TreeNode()
    try blocks.read([pointer], from: place, into: node.page.bytes)
    nodes[place] = node
    return node
  }

  private func nodeToChange(at place: Place) throws(SecureStoreError) -> TreeNode {
    if let node = try node(at: place) { return node }
    if place.level < height { _ = try nodeToChange(at: place.parent) }
    let node = TreeNode()
    nodes[place] = node
    return node
  }
}
