import SallyportWire

/// Splits the blocks of a file into lines, and keeps no more of a line than a limit and one block.
struct LineSplitter {
  /// Receives a line without its line feed and byte order mark, and whether it is longer than the limit.
  typealias Visit = (_ line: ArraySlice<UInt8>, _ isTooLong: Bool) -> Void

  private static let byteOrderMark: [UInt8] = [0xEF, 0xBB, 0xBF]

  private let maxLineLength: Int
  private var line: [UInt8] = []

  init(maxLineLength: Int) {
    self.maxLineLength = maxLineLength
  }

  /// Takes the first `count` bytes of a block, and visits each line that ends in them.
  mutating func add(_ block: [UInt8], count: Int, _ visit: Visit) {
    var start = 0
    while start < count {
      let end = block.span.extracting(first: count).firstIndex(of: .lineFeed, from: start) ?? count
      if line.count <= maxLineLength { line += block[start..<end] }
      start = end + 1
      if end < count { endLine(visit) }
    }
  }

  /// Visits the current line. At the end of the file, that is whatever follows the last line feed.
  mutating func endLine(_ visit: Visit) {
    visit(
      line.dropFirst(line.starts(with: Self.byteOrderMark) ? Self.byteOrderMark.count : 0), line.count > maxLineLength)
    line.removeAll(keepingCapacity: true)
  }
}
