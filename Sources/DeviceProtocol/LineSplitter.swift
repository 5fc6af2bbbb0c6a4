import SallyportWire

/// The error for a line or an event that is larger than its reader allows.
package struct SizeLimitExceeded: Error {}

/// Splits bytes into lines as they arrive. A line ends in CR, LF or CRLF, and a byte order mark before the first is
/// dropped. No byte is searched twice, however long its line is.
package struct LineSplitter: Sendable {
  private static let byteOrderMark: [UInt8] = [0xEF, 0xBB, 0xBF]

  private let maximumLength: Int
  private var buffer: ArraySlice<UInt8> = []
  /// The number of bytes at the front of `buffer` that are known not to end a line.
  private var searchedCount = 0
  private var isFirstLine = true
  /// Whether the last line ended in a CR, whose LF may be the next byte.
  private var followsCarriageReturn = false

  package init(maximumLength: Int) {
    self.maximumLength = maximumLength
  }

  package mutating func append(_ bytes: some Sequence<UInt8>) {
    buffer += bytes
  }

  /// Returns the next line without its ending, or nil if it needs more bytes.
  package mutating func next() throws(SizeLimitExceeded) -> ArraySlice<UInt8>? {
    if followsCarriageReturn, let first = buffer.first {
      followsCarriageReturn = false
      if first == .lineFeed { buffer = buffer.dropFirst() }
    }
    let end = buffer.dropFirst(searchedCount).firstIndex { $0 == .lineFeed || $0 == .carriageReturn }
    guard (end ?? buffer.endIndex) - buffer.startIndex <= maximumLength else { throw SizeLimitExceeded() }
    guard let end else {
      searchedCount = buffer.count
      return nil
    }
    followsCarriageReturn = buffer[end] == .carriageReturn
    return takeLine(upTo: end, resumingAt: end + 1)
  }

  /// Returns the last line if it has no ending. Call it at the end of the input, once `next` has returned nil.
  package mutating func finish() -> ArraySlice<UInt8>? {
    let line = takeLine(upTo: buffer.endIndex, resumingAt: buffer.endIndex)
    return line.isEmpty ? nil : line
  }

  private mutating func takeLine(upTo end: Int, resumingAt nextStart: Int) -> ArraySlice<UInt8> {
    let line = buffer[..<end]
    let hasMark = isFirstLine && line.starts(with: Self.byteOrderMark)
    buffer = buffer[nextStart...]
    searchedCount = 0
    isFirstLine = false
    return hasMark ? line.dropFirst(Self.byteOrderMark.count) : line
  }
}
