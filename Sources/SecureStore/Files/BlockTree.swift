import SallyportCrypto

/// The tree of block pointers of one version of a file, whose nodes are read as they are needed. An operation that
/// fails leaves it as it was.
final class BlockTree {
  private static let nodeLimit = 128

  private let blocks: BlockStore
  /// The version on disk, whose slots this one must leave alone.
  private let committed: BlockTree?
  private var top: BlockPointer
  private var chunkCount: Int
  /// The cached nodes. Every ancestor of a cached node is cached too.
  private var nodes: [BlockPosition: TreeNode] = [:]

  init(_ root: FileRoot, in blocks: BlockStore, changing committed: BlockTree? = nil) {
    self.blocks = blocks
    self.committed = committed
    top = root.top
    chunkCount = BlockPosition.chunkCount(forSize: root.size)
  }

  private var height: Int { BlockPosition.height(forChunks: chunkCount) }

  func pointer(at position: BlockPosition) throws(SecureStoreError) -> BlockPointer {
    guard position.level <= height, position.chunks.lowerBound < chunkCount else { return .hole }
    if position.level == height { return top }
    guard let parent = try node(at: position.parent) else { return .hole }
    guard let pointer = parent.pointer(in: position.slotInParent) else {
      throw .damaged(blocks.name, "a pointer is malformed")
    }
    return pointer
  }

  /// Returns the backing file for a new version of a block: the one that the committed version doesn't use.
  func freeBackingFile(at position: BlockPosition) throws(SecureStoreError) -> BackingFile {
    guard let pointer = try committed?.pointer(at: position), !pointer.isHole else { return .first }
    return pointer.backingFile.other
  }

  func set(_ pointer: BlockPointer, at position: BlockPosition) throws(SecureStoreError) {
    if position.level == height {
      top = pointer
    } else {
      try nodeToChange(at: position.parent).set(pointer, in: position.slotInParent)
    }
  }

  /// Returns how many chunks from `index` on are known to be holes. It skips an empty subtree in one step.
  func holeCount(from index: Int) throws(SecureStoreError) -> Int {
    for level in (0...height).reversed() {
      let position = BlockPosition.chunk(index).ancestor(at: level)
      if nodes[position] == nil, try pointer(at: position).isHole { return position.chunks.upperBound - index }
    }
    return 0
  }

  func grow(toChunks count: Int) {
    guard count > chunkCount else { return }
    for level in height..<BlockPosition.height(forChunks: count) where !top.isHole || !nodes.isEmpty {
      let above = TreeNode()
      above.set(top, in: 0)
      nodes[BlockPosition(level: level + 1, index: 0)] = above
      top = .hole
    }
    chunkCount = count
  }

  func shrink(toChunks count: Int) throws(SecureStoreError) {
    guard count < chunkCount else { return }
    let last = BlockPosition.chunk(max(count - 1, 0))
    let newHeight = BlockPosition.height(forChunks: count)
    if count > 0 { _ = try pointer(at: last) }
    top = count > 0 ? try pointer(at: BlockPosition(level: newHeight, index: 0)) : .hole
    nodes = nodes.filter { $0.key.level <= newHeight && $0.key.chunks.lowerBound < count }
    for position in (0..<newHeight).map(last.ancestor) { nodes[position.parent]?.clear(after: position.slotInParent) }
    chunkCount = count
  }

  /// Writes the changed nodes, and returns the pointer to the top of the tree.
  func flush() throws(SecureStoreError) -> BlockPointer {
    for level in 0...height {
      let changed = nodes.filter { $0.key.level == level && $0.value.isDirty }
      for (position, node) in changed.sorted(by: { $0.key.index < $1.key.index }) {
        let written = try blocks.write(
          UnsafeRawBufferPointer(node.page.bytes), from: position, on: freeBackingFile(at: position))
        try set(written[0], at: position)
        node.isDirty = false
      }
    }
    return top
  }

  /// Evicts cached nodes to bound memory. A reader keeps dirty nodes alone, so that a full disk doesn't fail a read.
  func evictNodes(mayWrite: Bool) throws(SecureStoreError) {
    try committed?.evictNodes(mayWrite: false)
    guard nodes.count > (mayWrite ? Self.nodeLimit : 2 * Self.nodeLimit) else { return }
    if mayWrite { _ = try flush() }
    let needed = Set(nodes.filter(\.value.isDirty).keys.flatMap { ($0.level...height).map($0.ancestor) })
    nodes = nodes.filter { needed.contains($0.key) }
  }

  private func node(at position: BlockPosition) throws(SecureStoreError) -> TreeNode? {
    if let known = nodes[position] { return known }
    let pointer = try pointer(at: position)
    guard !pointer.isHole else { return nil }
    let node = TreeNode()
    try blocks.read([pointer], from: position, into: node.page.bytes)
    nodes[position] = node
    return node
  }

  private func nodeToChange(at position: BlockPosition) throws(SecureStoreError) -> TreeNode {
    if let node = try node(at: position) { return node }
    if position.level < height { _ = try nodeToChange(at: position.parent) }
    let node = TreeNode()
    nodes[position] = node
    return node
  }
}

/// A node of a `BlockTree`: a decrypted page of pointers.
final class TreeNode {
  let page = SecretBytes(count: BlockPosition.pageSize)
  var isDirty = false

  /// Returns the pointer in a slot, or nil if it is malformed.
  func pointer(in slot: Int) -> BlockPointer? {
    bytes(of: slot).parse { BlockPointer(parsing: $0) }
  }

  func set(_ pointer: BlockPointer, in slot: Int) {
    pointer.write(to: bytes(of: slot))
    isDirty = true
  }

  func clear(after slot: Int) {
    for later in slot + 1..<BlockPosition.fanOut { set(.hole, in: later) }
  }

  private func bytes(of slot: Int) -> UnsafeMutableRawBufferPointer {
    page.bytes.part(from: slot * BlockPointer.size, count: BlockPointer.size)
  }
}
