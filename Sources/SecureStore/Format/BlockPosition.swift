/// A block's position in a file's tree. Level 0 holds the chunks of content, and each level above it the nodes that
/// point to 64 blocks of the one below.
struct BlockPosition: Hashable {
  static let pageSize = 4096
  static let chunkSize = 4 * pageSize
  static let fanOut = 1 << bitsPerLevel
  static let maxFileSize = 1 << 40
  private static let bitsPerLevel = 6

  let level: Int
  let index: Int

  static func chunk(_ index: Int) -> BlockPosition { BlockPosition(level: 0, index: index) }

  static func chunkCount(forSize size: Int) -> Int { (size + chunkSize - 1) / chunkSize }

  /// Returns the level of the one block at the top.
  static func height(forChunks count: Int) -> Int {
    count <= 1 ? 0 : (Int.bitWidth - (count - 1).leadingZeroBitCount + bitsPerLevel - 1) / bitsPerLevel
  }

  /// Returns the offset beyond which a file of `size` bytes has no block.
  static func extent(forSize size: Int) -> Int {
    size == 0 ? pageSize : chunk(chunkCount(forSize: size) - 1).offset + chunkSize
  }

  var parent: BlockPosition { ancestor(at: level + 1) }
  var slotInParent: Int { index % Self.fanOut }
  var chunks: Range<Int> { index << (Self.bitsPerLevel * level)..<(index + 1) << (Self.bitsPerLevel * level) }

  func ancestor(at higher: Int) -> BlockPosition {
    BlockPosition(level: higher, index: index >> (Self.bitsPerLevel * (higher - level)))
  }

  /// The block's offset, which is the same in both backing files. After the root's page come the chunks in order, and
  /// each node just before the first chunk that makes it necessary, so a file that is written once has no gap.
  var offset: Int {
    guard level > 0 else { return (1 + Self.nodeCount(forChunks: index + 1)) * Self.pageSize + index * Self.chunkSize }
    let next = index > 0 ? chunks.lowerBound : chunks.upperBound / Self.fanOut
    return (Self.nodeCount(forChunks: next) + level) * Self.pageSize + next * Self.chunkSize
  }

  /// Whether no node lies between this chunk and the one before it.
  var adjoinsPrevious: Bool { index > 1 && slotInParent > 0 }

  private static func nodeCount(forChunks count: Int) -> Int {
    var nodes = 0
    var width = count
    while width > 1 {
      width = (width + fanOut - 1) / fanOut
      nodes += width
    }
    return nodes
  }
}
