/// A block's position in a file's tree. Level 0 holds the chunks of content, and each level above it the nodes that
/// point to 64 blocks of the one below.
struct Place: Hashable {
  static let pageSize = 4096
  static let chunkSize: Int = 4 * pageSize
  static let fanOut: Int = 1 << bitsPerLevel
  static let largestFile = 1 << 40
  private static let bitsPerLevel = 6

  let level: Int
  let index: Int

  static func chunk(_ index: Int) -> Place { Place(level: 0, index: index) }

  static func chunkCount(forSize size: Int) -> Int { (size + chunkSize - 1) / chunkSize }

  /// The level of the one block at the top.
  static func height(forChunks count: Int) -> Int {
    count <= 1 ? 0 : (Int.bitWidth - (count - 1).leadingZeroBitCount + bitsPerLevel - 1) / bitsPerLevel
  }

  /// No block of a file of `size` bytes lies beyond this offset.
  static func extent(forSize size: Int) -> Int {
    size == 0 ? pageSize : chunk(chunkCount(forSize: size) - 1).offset + chunkSize
  }

  var parent: Place { ancestor(at: level + 1) }
  var slotInParent: Int { index % Self.fanOut }
  var chunks: Range<Int> { index << (Self.bitsPerLevel * level)..<(index + 1) << (Self.bitsPerLevel * level) }

  func ancestor(at higher: Int) -> Place {
    Place(level: higher, index: index >> (Self.bitsPerLevel * (higher - level)))
  }

  /// Where the block lies on either side. After the root's page come the chunks in order, and each node just before
  /// the first chunk that makes it necessary, so a file that is written once has no gap.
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
